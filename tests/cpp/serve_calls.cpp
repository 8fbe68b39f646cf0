// Carries out calls that come on standard input, so that Python's tests can check a build that has no Python.
//
// It first prints a line with its instruction set. A call is a line with the operator's name, a line of JSON, and then
// each input and each output: a line "twin dtype format rank extents...", and its bytes. `twin` is -1, or the input
// whose memory it shares. The answer is a line, empty or with the error, and then every tensor's bytes.
#include <iostream>
#include <memory>

#include "atb/atb_infer.h"
#include "atb_py/ext.h"
#include "atb_py/json.h"

namespace {

void Check(int status)
{
    if (status != 0) {
        throw std::runtime_error("status " + std::to_string(status) + ": " + atb_py::GetLastErrorMessage());
    }
}

using Memory = std::vector<std::vector<char>>;

atb::Tensor ReadTensor(Memory &memory)
{
    int twin = 0, dtype = 0, format = 0;
    atb::Tensor tensor;
    std::cin >> twin >> dtype >> format >> tensor.desc.shape.dimNum;
    for (size_t axis = 0; axis < tensor.desc.shape.dimNum; ++axis) {
        std::cin >> tensor.desc.shape.dims[axis];
    }
    tensor.desc.dtype = static_cast<aclDataType>(dtype);
    tensor.desc.format = static_cast<aclFormat>(format);
    tensor.dataSize = tensor.desc.shape.dimNum == 0 ? 0 : atb::Utils::GetTensorSize(tensor);
    std::vector<char> &bytes = memory.emplace_back(twin < 0 ? tensor.dataSize : 0);
    std::cin.ignore().read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    tensor.deviceData = (twin < 0 ? bytes : memory[twin]).data();
    return tensor;
}

Memory Serve(const std::string &name, const std::string &json, atb::Context &context)
{
    atb::Operation *created = nullptr;
    atb_py::Recipe recipe;
    Check(atb_py::CreateOperationFromJson(name, json, &created, {}, &recipe));
    const std::unique_ptr<atb::Operation> operation(created);

    Memory memory;
    atb::VariantPack pack;
    for (const atb_py::TensorRole &role : recipe.inputs) {
        atb::Tensor tensor = ReadTensor(memory);
        tensor.hostData = role.onHost ? tensor.deviceData : nullptr;
        pack.inTensors.push_back(tensor);
    }
    while (pack.outTensors.size() < recipe.outputs.size()) {
        pack.outTensors.push_back(ReadTensor(memory));
    }
    uint64_t size = 0;
    Check(operation->Setup(pack, size, &context));
    void *allocated = nullptr;
    Check(aclrtMalloc(&allocated, size + 1, ACL_MEM_MALLOC_HUGE_FIRST));
    const std::unique_ptr<void, aclError (*)(void *)> workspace(allocated, aclrtFree);
    Check(operation->Execute(pack, static_cast<uint8_t *>(allocated), size, &context));
    Check(atb_py::SynchronizeStream(context.GetExecuteStream()));
    return memory;
}

} // namespace

int main()
{
    std::ios::sync_with_stdio(false);
    atb::Context *context = nullptr;
    aclrtStream stream = nullptr;
    Check(aclrtSetDevice(0));
    Check(atb::CreateContext(&context));
    Check(aclrtCreateStream(&stream));
    Check(context->SetExecuteStream(stream));
    std::cout << atb_py::GetBackendInfo().instructionSet << std::endl;

    for (std::string name, json; std::getline(std::cin, name) && std::getline(std::cin, json);) {
        try {
            const Memory memory = Serve(name, json, *context);
            std::cout << '\n';
            for (const std::vector<char> &bytes : memory) {
                std::cout.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
            }
        } catch (const std::exception &error) {
            std::cout << error.what() << '\n';
        }
        std::cout.flush();
    }
    return atb::DestroyContext(context);
}
