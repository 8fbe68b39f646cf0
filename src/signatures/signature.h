// What a caller must know of an operator and ATB's interface does not tell: for one parameter, which tensors it takes.
// Both libatb and the bindings compile this folder, so it includes only public headers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "atb/atb_infer.h"
#include "signatures/ops_info.h"

namespace atb_py {

struct TensorSlot {
    const TensorInfo *info = nullptr;
    bool onHost = false;  ///< An input that Setup reads through `hostData`.
    bool written = false; ///< An input whose memory the operator changes.
    bool strided = false; ///< An input whose buffer may be of another size than its descriptor.
    bool asList = false;  ///< An input whose `hostData` may point to a std::vector<atb::Tensor>; with onHost, must.
    int inPlaceOf = -1;   ///< For an output: the input whose buffer callers pass for it.
};

/// Starts as a whole section of atb_ops_info.ini. Each method names tensors as the section does, and passes over
/// one that was dropped. A name that the section lacks throws std::logic_error.
struct Signature {
    explicit Signature(std::string_view sectionKey);
    explicit Signature(const SectionInfo &sectionInfo);

    /// Drops a tensor unless `present`; the later ones move up. Comes before the other methods.
    Signature &Keep(std::string_view name, bool present);
    Signature &Host(std::string_view input);
    Signature &Writes(std::string_view input);
    Signature &Strided(std::string_view input);
    Signature &List(std::string_view input);
    Signature &InPlace(std::string_view output, std::string_view input);

    /// The tensor's position, or -1.
    int FindInput(std::string_view name) const;
    int FindOutput(std::string_view name) const;

    const SectionInfo *section;
    std::vector<TensorSlot> inputs;
    std::vector<TensorSlot> outputs;
};

/// Defined by ATB_SIGNATURE. `param` is one that CreateOperation has accepted.
template <class Param> Signature SignatureOf(const Param &param);

/// A built-in operator, with its parameter's type erased.
struct CatalogEntry {
    const char *name;      ///< "LinearOperation"
    const char *paramName; ///< "infer::LinearParam"
    atb::Status (*create)(const void *param, atb::Operation **operation);
    Signature (*signature)(const void *param);
};

/// Every operator that has an ATB_SIGNATURE.
std::vector<CatalogEntry> &Catalog();

template <class Param> bool AddToCatalog(const char *name, const char *paramName)
{
    Catalog().push_back({name, paramName,
                         [](const void *param, atb::Operation **operation) {
                             return atb::CreateOperation(*static_cast<const Param *>(param), operation);
                         },
                         [](const void *param) { return SignatureOf(*static_cast<const Param *>(param)); }});
    return true;
}

namespace infer = atb::infer;
namespace train = atb::train;

} // namespace atb_py

/// Lists an operator and begins the function from its parameter `p` to its Signature. For use in namespace atb_py.
#define ATB_SIGNATURE(Name, Param)                                                                                     \
    template <> Signature SignatureOf(const Param &p);                                                                 \
    [[maybe_unused]] static const bool Name##IsListed = AddToCatalog<Param>(#Name, #Param);                            \
    template <> Signature SignatureOf([[maybe_unused]] const Param &p)
