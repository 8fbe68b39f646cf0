// Adds operators at run time to those of atb_py/json.h.
#pragma once

#include <functional>
#include <string>

#include "signatures/signature.h"

#pragma GCC visibility push(default)
namespace atb_py {

/// Both functions get a well-formed JSON object, and may throw a std::exception to refuse it.
struct Plugin {
    std::string name; ///< "MyOpOperation"
    std::function<atb::Status(const std::string &json, atb::Operation **operation)> create;
    /// Asked only about JSON that `create` has accepted. If absent, the tensors are unnamed and on the device.
    std::function<Signature(const std::string &json)> signature;
    /// A JSON object with every key. If given, it fills in absent keys, and a key that it lacks or a value of another
    /// JSON type is an error.
    std::string defaults;
};

/// The plugin outranks a built-in of its name and replaces an earlier plugin. Existing operations keep their code.
atb::Status RegisterPlugin(const Plugin &plugin);

/// Brings back the built-in of that name, if there is one.
void UnregisterPlugin(const std::string &name);

} // namespace atb_py
#pragma GCC visibility pop
