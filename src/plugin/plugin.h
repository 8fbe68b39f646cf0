// The frame of a library that atb_py.load_operator builds. One generated source includes it and defines
// DescribeOperators.
#pragma once

#include "mki/registry.h"
#include "plugin/sdk_version.h"
#include "json/describe.h"

namespace atb_py::plugin {

std::vector<Plugin> DescribeOperators();

/// `Json` is nlohmann::json, which only a plugin with a factory of its own has to compile.
template <class Json> Plugin FromFactory(const char *name, atb::Status (*factory)(const Json &, atb::Operation **))
{
    return {name, FindSection(name), nullptr, [factory](const void *text, atb::Operation **operation) {
                return factory(Json::parse(*static_cast<const std::string *>(text)), operation);
            }};
}

} // namespace atb_py::plugin

Mki::Registry &Mki::ModuleRegistry()
{
    static Registry *registry = NewRegistry();
    return *registry;
}

#define ATB_PY_QUOTE(text) #text
#define ATB_PY_QUOTE_VALUE(macro) ATB_PY_QUOTE(macro)

#pragma GCC visibility push(default)
extern "C" {

/// Read from the file before it is loaded, since loading a library of another ABI may crash.
extern const char ATB_PY_PLUGIN_STAMP[] =
    "atb_py plugin, version " ATB_PY_SDK_VERSION ", C++11 ABI " ATB_PY_QUOTE_VALUE(_GLIBCXX_USE_CXX11_ABI);

/// Registers the operators and returns their names, each followed by a space; null if memory runs out.
const char *AtbPyRegisterOperators(bool check)
{
    static const std::vector<atb_py::Plugin> operators = atb_py::plugin::DescribeOperators();
    static const std::string names = [] {
        std::string text;
        for (const atb_py::Plugin &plugin : operators) {
            text += plugin.name + " ";
        }
        return text;
    }();
    Mki::ModuleRegistry().checked = check;
    for (const atb_py::Plugin &plugin : operators) {
        if (atb_py::RegisterPlugin(plugin) != atb::NO_ERROR) {
            return nullptr;
        }
    }
    return names.c_str();
}
}
#pragma GCC visibility pop
