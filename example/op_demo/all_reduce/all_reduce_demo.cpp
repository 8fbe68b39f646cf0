// Eight threads, each with a device of its own, sum their tensors.
#include <atomic>
#include <thread>

#include "../demo_ranks.h"

constexpr int RANK_SIZE = 8;

atb::Status RunRank(int rank, atb::Context *context, aclrtStream stream)
{
    const std::vector<int64_t> shape = {3, 10007};
    std::vector<int32_t> values, sums;
    for (int32_t i = 0; i < shape[0] * shape[1]; ++i) {
        values.push_back(i * (rank + 1));
        sums.push_back(i * RANK_SIZE * (RANK_SIZE + 1) / 2);
    }
    atb::Tensor x;
    CHECK_STATUS(CreateTensorFromVector(context, stream, values, ACL_INT32, ACL_FORMAT_ND, shape, x));

    atb::infer::AllReduceParam param;
    param.rank = rank;
    param.rankSize = RANK_SIZE;
    param.backend = "lccl";
    param.commMode = atb::infer::COMM_MULTI_THREAD;
    param.commDomain = "demo";
    // The output may be the input.
    CHECK_STATUS(demo::RunOnce(param, {{x}, {x}}, context, stream));
    return demo::Holds(x, sums) ? demo::Free({x.deviceData}) : atb::ERROR_INTERNAL_ERROR;
}

int main()
{
    CHECK_STATUS(aclInit(nullptr));
    std::atomic<int> succeeded{0};
    std::vector<std::thread> threads;
    for (int rank = 0; rank < RANK_SIZE; ++rank) {
        threads.emplace_back([&succeeded, rank] { succeeded += demo::RunOnDevice(rank, RunRank) == atb::NO_ERROR; });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    CHECK_STATUS(aclFinalize());
    std::cout << (succeeded == RANK_SIZE ? "AllReduce demo success!" : "AllReduce demo failed") << std::endl;
    return succeeded == RANK_SIZE ? 0 : 1;
}
