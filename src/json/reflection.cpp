#include "json/reflection.h"

#include "json/param_fields.h"

namespace atb_py::json {
namespace {

std::vector<const Type *> &Structs()
{
    static std::vector<const Type *> structs;
    return structs;
}

} // namespace

void DeclareStruct(Type &type, const char *name, std::string_view fieldNames, const void *prototype,
                   std::initializer_list<Member> members, std::shared_ptr<void> (*makeDefault)())
{
    type.name = name;
    type.makeDefault = makeDefault;
    size_t end = 0;
    for (const Member &member : members) {
        const size_t begin = fieldNames.find_first_not_of(", ", end);
        end = fieldNames.find_first_of(", ", begin);
        const auto offset = static_cast<const char *>(member.address) - static_cast<const char *>(prototype);
        type.fields.push_back(
            {std::string(fieldNames.substr(begin, end - begin)), static_cast<size_t>(offset), member.type});
    }
    Structs().push_back(&type);
}

void DeclareEnum(Type &type, const char *name, size_t size, std::initializer_list<Enumerator> enumerators)
{
    type = ScalarType(Kind::ENUM, size, true);
    type.name = name;
    type.enumerators = enumerators;
}

const Type *FindStruct(std::string_view name)
{
    // Not a static initialiser's work: a process that only lists names never pays for it.
    [[maybe_unused]] static const bool declared = (DeclareParams(), true);
    for (const Type *type : Structs()) {
        if (type->name == name) {
            return type;
        }
    }
    return nullptr;
}

std::string_view VendorKey(const Type &type, const Field &field)
{
    for (const KeyAlias &alias : VENDOR_KEYS) {
        if (alias.structName == type.name && alias.field == field.name) {
            return alias.key;
        }
    }
    return {};
}

} // namespace atb_py::json
