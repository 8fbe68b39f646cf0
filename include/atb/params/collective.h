// Parameters of the operators that communicate between ranks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "atb/params/enums.h"
#include "hccl/hccl_types.h"

#pragma GCC visibility push(default)
namespace atb::infer {

/// Gives every rank the tensors of all ranks, stacked.
struct AllGatherParam {
    int rank = 0;                 ///< This caller's number.
    int rankSize = 0;             ///< The number of ranks.
    int rankRoot = 0;             ///< The rank that starts the group.
    std::string backend = "hccl"; ///< "hccl" or "lccl".
    HcclComm hcclComm = nullptr;  ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

/// AllGather for tensors whose lengths differ between ranks.
struct AllGatherVParam {
    int rank = -1;                ///< This caller's number.
    int rankSize = 0;             ///< The number of ranks.
    int rankRoot = 0;             ///< The rank that starts the group.
    std::string backend = "hccl"; ///< Must be "hccl".
    HcclComm hcclComm = nullptr;  ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

inline bool operator==(const AllGatherVParam &left, const AllGatherVParam &right)
{
    return left.rank == right.rank && left.rankSize == right.rankSize && left.rankRoot == right.rankRoot &&
           left.backend == right.backend && left.hcclComm == right.hcclComm && left.commMode == right.commMode &&
           left.rankTableFile == right.rankTableFile && left.commDomain == right.commDomain;
}

/// Gives every rank the element-wise reduction of all ranks' tensors.
struct AllReduceParam {
    enum QuantType : int {
        QUANT_TYPE_UNQUANT = 0,
        QUANT_TYPE_UNDEFINED = 0,
        QUANT_TYPE_PER_TENSOR = 1,
        QUANT_TYPE_PER_CHANNEL = 2,
        QUANT_TYPE_MAX = 3,
    };

    int rank = 0;                      ///< This caller's number.
    int rankSize = 0;                  ///< The number of ranks.
    int rankRoot = 0;                  ///< The rank that starts the group.
    std::string allReduceType = "sum"; ///< "sum", "prod", "max" or "min".
    std::string backend = "hccl";      ///< "hccl" or "lccl".
    HcclComm hcclComm = nullptr;       ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    QuantType quantType = QUANT_TYPE_UNQUANT;
    aclDataType outDataType = ACL_DT_UNDEFINED; ///< The result's dtype for quantised inputs.
    uint8_t rsv[64] = {};
};

/// Overwrites every rank's tensor with that of rankRoot.
struct BroadcastParam {
    int rank = 0;                ///< This caller's number.
    int rankSize = 0;            ///< The number of ranks.
    int rankRoot = 0;            ///< The rank whose tensor is sent.
    HcclComm hcclComm = nullptr; ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string backend = "hccl"; ///< "hccl" or "lccl".
    std::string rankTableFile;    ///< A file that lists the ranks, if any.
    std::string commDomain;       ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

/// Reduces all ranks' tensors and gives each rank an equal slice of the result.
struct ReduceScatterParam {
    int rank = 0;                   ///< This caller's number.
    int rankSize = 0;               ///< The number of ranks.
    int rankRoot = 0;               ///< The rank that starts the group.
    std::string reduceType = "sum"; ///< "sum", "prod", "max" or "min".
    HcclComm hcclComm = nullptr;    ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string backend = "lccl"; ///< "hccl" or "lccl".
    std::string rankTableFile;    ///< A file that lists the ranks, if any.
    std::string commDomain;       ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

/// ReduceScatter with slices of different lengths.
struct ReduceScatterVParam {
    int rank = 0;                    ///< This caller's number.
    int rankSize = 0;                ///< The number of ranks.
    int rankRoot = 0;                ///< The rank that starts the group.
    std::vector<int64_t> sendCounts; ///< No effect: the input of this name counts.
    std::vector<int64_t> sdispls;    ///< No effect: the input of this name counts.
    int64_t recvCount = 0;           ///< No effect: the input of this name counts.
    std::string reduceType = "sum";  ///< "sum", "max" or "min".
    HcclComm hcclComm = nullptr;     ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string backend = "hccl"; ///< Must be "hccl".
    std::string rankTableFile;    ///< A file that lists the ranks, if any.
    std::string commDomain;       ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

inline bool operator==(const ReduceScatterVParam &left, const ReduceScatterVParam &right)
{
    return left.rank == right.rank && left.rankSize == right.rankSize && left.rankRoot == right.rankRoot &&
           left.sendCounts == right.sendCounts && left.sdispls == right.sdispls && left.recvCount == right.recvCount &&
           left.reduceType == right.reduceType && left.hcclComm == right.hcclComm && left.commMode == right.commMode &&
           left.backend == right.backend && left.rankTableFile == right.rankTableFile &&
           left.commDomain == right.commDomain;
}

/// Sends a tensor to the Recv of another rank.
struct SendParam {
    int rank = 0;                 ///< This caller's number.
    int rankSize = 0;             ///< The number of ranks.
    int rankRoot = 0;             ///< The rank that starts the group.
    uint32_t destRank = 1;        ///< The rank that receives.
    std::string backend = "hccl"; ///< Must be "hccl".
    HcclComm hcclComm = nullptr;  ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

/// Receives the tensor of another rank's Send.
struct RecvParam {
    int rank = 0;                 ///< This caller's number.
    int rankSize = 0;             ///< The number of ranks.
    int rankRoot = 0;             ///< The rank that starts the group.
    uint32_t srcRank = 1;         ///< The rank that sends.
    std::string backend = "hccl"; ///< Must be "hccl".
    HcclComm hcclComm = nullptr;  ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

/// Sends an equal slice of the tensor to each rank, and joins those received.
struct AllToAllParam {
    int rank = 0;                 ///< This caller's number.
    int rankSize = 0;             ///< The number of ranks.
    int rankRoot = 0;             ///< The rank that starts the group.
    std::string backend = "hccl"; ///< "hccl" or "lccl".
    HcclComm hcclComm = nullptr;  ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    bool transpose = false;    ///< Cut by columns, and join by rows.
    uint8_t rsv[62] = {};
};

/// AllToAll with given counts and offsets.
struct AllToAllVParam {
    int rank = 0;                    ///< This caller's number.
    int rankSize = 0;                ///< The number of ranks.
    int rankRoot = 0;                ///< The rank that starts the group.
    std::vector<int64_t> sendCounts; ///< Elements sent to each rank.
    std::vector<int64_t> sdispls;    ///< Where each rank's share starts in the input.
    std::vector<int64_t> recvCounts; ///< Elements received from each rank.
    std::vector<int64_t> rdispls;    ///< Where each rank's share starts in the output.
    std::string backend = "hccl";    ///< Must be "hccl".
    HcclComm hcclComm = nullptr;     ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

/// AllToAllV with the counts and offsets as host-side inputs.
struct AllToAllVV2Param {
    int rank = -1;                ///< This caller's number.
    int rankSize = 0;             ///< The number of ranks.
    int rankRoot = 0;             ///< The rank that starts the group.
    std::string backend = "hccl"; ///< Must be "hccl".
    HcclComm hcclComm = nullptr;  ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    std::string commDomain;    ///< Tells groups of ranks apart.
    uint8_t rsv[64] = {};
};

inline bool operator==(const AllToAllVV2Param &left, const AllToAllVV2Param &right)
{
    return left.rank == right.rank && left.rankSize == right.rankSize && left.rankRoot == right.rankRoot &&
           left.backend == right.backend && left.hcclComm == right.hcclComm && left.commMode == right.commMode &&
           left.rankTableFile == right.rankTableFile && left.commDomain == right.commDomain;
}

/// A matrix product fused with a collective, for tensor and expert parallelism.
struct LinearParallelParam {
    enum ParallelType : int {
        UNDEFINED = -1,
        LINEAR_ALL_REDUCE = 0,
        LINEAR_REDUCE_SCATTER = 1,
        ALL_GATHER_LINEAR = 2,
        PURE_LINEAR = 3,
        ALL_GATHER_LINEAR_REDUCE_SCATTER = 4,
        ALLTOALLVC_ALL_GATHER_GMM = 5,
        GMM_REDUCE_SCATTER_ALLTOALLVC = 6,
        MAX = 7,
    };

    enum QuantType : int {
        QUANT_TYPE_UNDEFINED = -1,
        QUANT_TYPE_UNQUANT = -1,
        QUANT_TYPE_PER_TENSOR = 0,
        QUANT_TYPE_PER_CHANNEL = 1,
        QUANT_TYPE_PER_GROUP = 2,
        QUANT_TYPE_PER_TOKEN = 3,
        QUANT_TYPE_MAX = 4,
    };

    /// The grid of ranks for two-dimensional tensor parallelism.
    struct TwoDimTPInfo {
        uint16_t agDim = 0;       ///< Ranks that gather together.
        uint16_t rsDim = 0;       ///< Ranks that scatter together.
        uint8_t innerDimIsAg = 1; ///< Those that gather are consecutive.
        uint8_t rsv[3] = {};
    };

    /// How the experts are spread over the ranks.
    struct MoeInfo {
        int16_t localExpertNums = 1; ///< Experts on each rank.
        int8_t epSize = 1;           ///< Ranks that share the experts.
        int8_t tpSize = 1;           ///< Ranks that share one expert.
    };

    bool transWeight = true;      ///< The weight is stored as [n, k].
    int rank = 0;                 ///< This caller's number.
    int rankSize = 0;             ///< The number of ranks.
    int rankRoot = 0;             ///< The rank that starts the group.
    bool hasResidual = false;     ///< Add a further input to the result.
    std::string backend = "hccl"; ///< "hccl", "lccl", "lcoc" or "mc2".
    HcclComm hcclComm = nullptr;  ///< An existing communicator to use.
    CommMode commMode = COMM_MULTI_PROCESS;
    std::string rankTableFile; ///< A file that lists the ranks, if any.
    ParallelType type = LINEAR_ALL_REDUCE;
    bool keepIntermediate = false; ///< Also output the gathered input.
    QuantType quantType = QUANT_TYPE_UNQUANT;
    int32_t quantGroupSize = 0;                 ///< Weights along k that share a scale.
    aclDataType outDataType = ACL_DT_UNDEFINED; ///< The result's dtype for quantised inputs.
    std::string commDomain;                     ///< Tells groups of ranks apart.
    TwoDimTPInfo twoDimTPInfo;
    MoeInfo moeInfo;
    uint8_t rsv[52] = {};
};

} // namespace atb::infer
#pragma GCC visibility pop
