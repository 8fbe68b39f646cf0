// What generated code calls to describe a custom operator's parameter struct.
#pragma once

#include "json/plugins.h"

namespace atb_py::plugin {

template <class Enum> void DescribeEnum(const char *name, std::initializer_list<json::Enumerator> enumerators)
{
    json::Type &type = json::DeclaredType<Enum>();
    type = json::ScalarType(json::Kind::ENUM, sizeof(Enum), std::is_signed_v<std::underlying_type_t<Enum>>);
    type.name = name;
    type.enumerators = enumerators;
}

template <class Struct> void DescribeStruct(const char *name)
{
    json::Type &type = json::DeclaredType<Struct>();
    type.size = sizeof(Struct);
    type.name = name;
    type.makeDefault = json::MakeDefault<Struct>;
}

template <class Struct, class T> void DescribeField(const char *name, T Struct::*member)
{
    const Struct prototype{};
    const json::Type *type = json::TypeOf(prototype.*member);
    if constexpr (std::is_enum_v<T>) {
        // One that is declared elsewhere, such as aclDataType, is read as its integer.
        type = type->size > 0 ? type : json::TypeOf(std::underlying_type_t<T>{});
    }
    const auto offset =
        reinterpret_cast<const char *>(&(prototype.*member)) - reinterpret_cast<const char *>(&prototype);
    json::DeclaredType<Struct>().fields.push_back({name, static_cast<size_t>(offset), type});
}

template <class Param> Plugin FromStruct(const char *name)
{
    return {name, FindSection(name), &json::DeclaredType<Param>(), [](const void *param, atb::Operation **operation) {
                return atb::CreateOperation(*static_cast<const Param *>(param), operation);
            }};
}

} // namespace atb_py::plugin
