#include "ops/collective/patterns.h"

#include <algorithm>

namespace atb {
namespace {

using atb_py::simd::RankElement;
using atb_py::simd::RankReduction;

RankElement RankElementOf(aclDataType dtype)
{
    constexpr aclDataType BY_ELEMENT[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64};
    return static_cast<RankElement>(std::find(std::begin(BY_ELEMENT), std::end(BY_ELEMENT), dtype) - BY_ELEMENT);
}

RankReduction RankReductionOf(const std::string &name)
{
    return name == "sum"    ? RankReduction::Sum
           : name == "prod" ? RankReduction::Prod
           : name == "max"  ? RankReduction::Max
                            : RankReduction::Min;
}

} // namespace

Members RanksFrom(int first, int count, int step)
{
    Members members;
    for (int i = 0; i < count; ++i) {
        members.push_back(first + i * step);
    }
    return members;
}

void CheckReduction(const char *field, const std::string &reduction, bool withProd)
{
    ATB_REQUIRE(reduction == "sum" || reduction == "max" || reduction == "min" || (withProd && reduction == "prod"),
                ERROR_INVALID_PARAM, "{} is \"{}\"; {}", field, reduction,
                withProd ? "use \"sum\", \"prod\", \"max\" or \"min\""
                         : "this operator and backend have \"sum\", \"max\" and \"min\"");
}

Collective Moving(std::string description, Members members, aclDataType dtype)
{
    Collective call;
    call.description = std::move(description);
    call.sends.resize(members.size());
    call.receives.resize(members.size());
    call.members = std::move(members);
    call.elementBytes = static_cast<size_t>(ElementBytes(dtype));
    return call;
}

Collective Reducing(std::string description, Members members, aclDataType dtype, const std::string &reduction)
{
    Collective call = Moving(std::move(description), std::move(members), dtype);
    call.kind = Collective::REDUCE;
    call.reduce = atb_py::simd::Collectives().reducer(RankElementOf(dtype), RankReductionOf(reduction));
    return call;
}

Collective AllReducing(const char *name, Members members, const TensorDesc &x, const std::string &reduction)
{
    Collective call = Reducing(Format("{} ({}) of {}", name, reduction, x), std::move(members), x.dtype, reduction);
    call.kind = Collective::ALL_REDUCE;
    call.sends.assign(call.members.size(), {0, Utils::GetTensorSize(x)});
    return call;
}

Collective ReduceScattering(const char *name, Members members, const TensorDesc &x, const std::string &reduction)
{
    Collective call = Reducing(Format("{} ({}) of {}", name, reduction, x), std::move(members), x.dtype, reduction);
    call.sends = EqualPieces(Utils::GetTensorSize(x), call.members.size());
    return call;
}

Collective AllGathering(const char *name, Members members, const TensorDesc &x)
{
    Collective call = Moving(Format("{} of {}", name, x), std::move(members), x.dtype);
    const size_t bytes = Utils::GetTensorSize(x), count = call.members.size();
    call.sends.assign(count, {0, bytes});
    call.receives = EqualPieces(count * bytes, count);
    return call;
}

std::vector<Piece> EqualPieces(size_t bytes, size_t count)
{
    std::vector<Piece> pieces;
    for (size_t j = 0; j < count; ++j) {
        pieces.push_back({j * (bytes / count), bytes / count});
    }
    return pieces;
}

void Ranges::CheckEntries(int64_t size) const
{
    for (const auto &[name, list] : {std::pair(countsName, &counts), std::pair(displacementsName, &displacements)}) {
        ATB_REQUIRE(static_cast<int64_t>(list->size()) == size, ERROR_INVALID_PARAM,
                    "{} has {} entries; it needs one for each of the {} ranks", name, list->size(), size);
        ATB_REQUIRE(std::all_of(list->begin(), list->end(), [](int64_t entry) { return entry >= 0; }),
                    ERROR_INVALID_PARAM, "{} is {}; no entry may be negative", name, *list);
    }
}

int64_t Ranges::Total() const
{
    int64_t total = 0;
    for (const int64_t count : counts) {
        ATB_REQUIRE(!__builtin_add_overflow(total, count, &total), ERROR_INVALID_PARAM, "{} is {}, whose sum overflows",
                    countsName, counts);
    }
    return total;
}

void Ranges::CheckWithin(int64_t limit, const char *what, Status status) const
{
    for (size_t j = 0; j < counts.size(); ++j) {
        ATB_REQUIRE(counts[j] <= limit - displacements[j], status,
                    "{}[{}] is {} and {}[{}] is {}, which reaches beyond the {} elements of {}", countsName, j,
                    counts[j], displacementsName, j, displacements[j], limit, what);
    }
}

void Ranges::CheckApart() const
{
    for (size_t j = 0; j < counts.size(); ++j) {
        for (size_t i = 0; i < j; ++i) {
            const int64_t end = std::min(displacements[i] + counts[i], displacements[j] + counts[j]);
            ATB_REQUIRE(end <= std::max(displacements[i], displacements[j]), ERROR_INVALID_PARAM,
                        "{} is {} and {} is {}, so the data of rank {} would overwrite that of rank {}", countsName,
                        counts, displacementsName, displacements, j, i);
        }
    }
}

std::vector<Piece> Ranges::Pieces(aclDataType dtype) const
{
    const int64_t bytes = ElementBytes(dtype);
    std::vector<Piece> pieces;
    for (size_t j = 0; j < counts.size(); ++j) {
        pieces.push_back({static_cast<size_t>(displacements[j] * bytes), static_cast<size_t>(counts[j] * bytes)});
    }
    return pieces;
}

Ranges HostRanges(In in, const char *counts, const char *displacements)
{
    return {counts, in.Host(counts), displacements, in.Host(displacements)};
}

void CheckCountInputs(In in, const Shape &lengths)
{
    for (size_t i = 1; i <= 4; ++i) {
        in[i].RequireRank({1}, ERROR_INVALID_TENSOR_DIM_NUM);
    }
    for (size_t i = 0; i < lengths.size(); ++i) {
        in[i + 1].RequireShape({lengths[i]}, ERROR_INVALID_TENSOR_DIM);
    }
}

} // namespace atb
