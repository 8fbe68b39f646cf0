// Each pair gives the bytes that its operator gives. tests/ops checks those against references.
#include <cmath>

#include "c_rig.h"

using namespace atb::infer;
using Mla = MultiLatentAttentionParam;

static void Add(Operands &operands, bool isUsed, const Operands &more)
{
    operands.insert(operands.end(), more.begin(), isUsed ? more.end() : more.begin());
}

static Mla MlaWith(int32_t heads, int32_t kvHeads, Mla::CalcType calcType, Mla::MaskType maskType,
                   Mla::CacheMode cacheMode)
{
    return {heads, 0.125f, kvHeads, maskType, calcType, cacheMode};
}

TEST(FusedAddTopkDiv)
{
    for (const bool maps : {false, true}) {
        CRig r;
        const Operand x = r.Half({5, 32}), bias = r.Half({32}), counts = r.Integers({32}, Values(32, 2)),
                      table = r.Integers({32, 2}, Varied(64, 1));
        const Operand y = r.Random(ACL_FLOAT, {5, 5}), indices = r.Random(ACL_INT32, {5, 5});
        CHECK_OK(AtbFusedAddTopkDivGetWorkspaceSize(x, bias, maps ? counts : r.Unused(), maps ? table : r.Unused(), 4,
                                                    2, 3, 5, ACTIVATION_SIGMOID, !maps, 2.5f, maps, y, indices,
                                                    RESULTS(r)));
        Operands inputs{x, bias};
        Add(inputs, maps, {counts, table});
        r.CheckAgainst(AtbFusedAddTopkDiv, FusedAddTopkDivParam{4, 2, 3, 5, ACTIVATION_SIGMOID, !maps, 2.5f, maps},
                       inputs, {y, indices});
    }
}

static void CheckDecode(Mla::CalcType calcType, Mla::MaskType maskType, Mla::CacheMode cacheMode,
                        atb::Status status = 0)
{
    CRig r;
    const bool int8 = cacheMode == Mla::INT8_NZCACHE, spec = calcType == Mla::CALC_TYPE_SPEC,
               ring = calcType == Mla::CALC_TYPE_RING, masked = maskType != Mla::UNDEFINED;
    const int64_t tokens = spec ? 3 : 2;
    const Operand q = r.Random(int8 ? ACL_INT8 : ACL_FLOAT16, {tokens, 8, 512}), qRope = r.Half({tokens, 8, 64});
    const Operand cache = int8 ? r.Nz(ACL_INT8, {2, 16, 128, 32}) : r.Half({2, 128, 1, 512});
    const Operand ropeCache = int8 ? r.Nz(ACL_FLOAT16, {2, 4, 128, 16}) : r.Half({2, 128, 1, 64});
    const Operand tables = r.Integers({2, 1}, {1, 0}), lengths = r.Lengths({37, 90}), queries = r.Lengths({2, 1}),
                  mask = r.Half({tokens, 90});
    const Operand qk = r.Random(ACL_FLOAT, {8}, 1e-5f, 1e-4f), pv = r.Random(ACL_FLOAT, {8}, 0.01f, 0.02f);
    const Operand out = r.Half({tokens, 8, 512}), lse = r.Half({tokens, 8, 1});
    CHECK_EQ(AtbMLAGetWorkspaceSize(q, qRope, cache, ropeCache, tables, lengths, masked ? mask : r.Unused(),
                                    spec ? queries : r.Unused(), int8 ? qk : r.Unused(), int8 ? pv : r.Unused(), 8,
                                    0.125f, 1, maskType, calcType, cacheMode, out, ring ? lse : r.Unused(), RESULTS(r)),
             status);
    Operands inputs{q, qRope, cache, ropeCache, tables, lengths}, outputs{out};
    Add(inputs, masked, {mask});
    Add(inputs, spec, {queries});
    Add(inputs, int8, {qk, pv});
    Add(outputs, ring, {lse});
    if (status == atb::NO_ERROR) {
        r.CheckAgainst(AtbMLA, MlaWith(8, 1, calcType, maskType, cacheMode), inputs, outputs);
    }
}

TEST(MlaDecode)
{
    CheckDecode(Mla::CALC_TYPE_UNDEFINED, Mla::UNDEFINED, Mla::KROPE_CTKV);
    CheckDecode(Mla::CALC_TYPE_UNDEFINED, Mla::UNDEFINED, Mla::INT8_NZCACHE);
    CheckDecode(Mla::CALC_TYPE_SPEC, Mla::MASK_TYPE_SPEC, Mla::KROPE_CTKV);
    CheckDecode(Mla::CALC_TYPE_RING, Mla::UNDEFINED, Mla::KROPE_CTKV);
    CheckDecode(Mla::CALC_TYPE_SPEC_AND_RING, Mla::UNDEFINED, Mla::KROPE_CTKV, atb::ERROR_INVALID_IN_TENSOR_NUM);
    CheckDecode(Mla::CALC_TYPE_SPEC, Mla::MASK_TYPE_CAUSAL_MASK, Mla::KROPE_CTKV, atb::ERROR_INVALID_IN_TENSOR_NUM);
}

static void CheckPrefill(Mla::MaskType maskType, atb::Status status = 0)
{
    CRig r;
    const bool masked = maskType != Mla::UNDEFINED;
    const Operand q = r.Half({19, 2, 128}), qRope = r.Half({19, 2, 64}), k = r.Half({19, 2, 128}),
                  kRope = r.Half({19, 2, 64}), v = r.Half({19, 2, 128});
    const Operand lengths = r.Lengths({7, 12}), mask = r.Mask(512), out = r.Half({19, 2, 128});
    CHECK_EQ(AtbMLAPreFillGetWorkspaceSize(q, qRope, k, kRope, v, lengths, lengths, masked ? mask : r.Unused(), 2,
                                           0.125f, 2, maskType, Mla::KROPE_CTKV, out, RESULTS(r)),
             status);
    Operands inputs{q, qRope, k, kRope, v, lengths, lengths};
    Add(inputs, masked, {mask});
    if (status == atb::NO_ERROR) {
        r.CheckAgainst(AtbMLAPreFill, MlaWith(2, 2, Mla::CALC_TYPE_PREFILL, maskType, Mla::KROPE_CTKV), inputs, {out});
    }
}

TEST(MlaPrefill)
{
    CheckPrefill(Mla::UNDEFINED);
    CheckPrefill(Mla::MASK_TYPE_MASK_FREE);
    CheckPrefill(Mla::MASK_TYPE_CAUSAL_MASK, atb::ERROR_INVALID_IN_TENSOR_NUM);
    CheckPrefill(Mla::MASK_TYPE_SWA_NORM, atb::ERROR_INVALID_PARAM);
}

static void CheckPreprocess(MlaPreprocessParam::CacheMode cacheMode, MlaPreprocessParam::QuantMode quantMode)
{
    CRig r;
    MlaPreprocessParam param;
    param.epsilon = 0.25f;
    param.cacheMode = cacheMode;
    param.quantMode = quantMode;
    const bool perToken = quantMode == param.PER_TOKEN_QUANT_SYMM, joined = cacheMode == param.KVCACHE,
               int8 = cacheMode == param.INT8_NZCACHE;
    const int64_t hidden = perToken ? 7168 : 2048;
    const Operand unused{{}, r.Unused()};
    const auto scale = [&](int64_t count) { return r.Random(ACL_FLOAT16, {count}, 0.02f, 0.04f); };

    Operands in{r.Half({3, hidden})};
    for (const auto &[rows, columns] : {std::pair<int64_t, int64_t>{2112, hidden}, {192, 1536}}) {
        const Operand floats = r.Random(ACL_FLOAT, {rows}, 1e-5f, 2e-5f);
        Values packed(2 * rows);
        const Values bits = Read(floats.tensor);
        for (int64_t i = 0; i < rows; ++i) {
            packed[2 * i] = bits[i];
        }
        Operand deScale = r.Integers({2 * rows}, packed);
        deScale.tensor.desc = {ACL_INT64, ACL_FORMAT_ND, Int32({rows}).shape};
        deScale.handle = r.Handle({rows}, ACL_INT64, deScale.tensor.deviceData);
        in.insert(in.end(), {r.Half({columns}), r.Half({columns}), perToken ? unused : scale(1),
                             perToken ? unused : r.Random(ACL_INT8, {1}), r.Nz(ACL_INT8, {1, columns / 32, rows, 32}),
                             perToken ? floats : deScale, perToken ? unused : r.Random(ACL_INT32, {rows})});
    }
    const Operand cache = int8 ? r.Nz(ACL_INT8, {1, 16, 128, 32}) : r.Half({1, 128, 1, joined ? 576 : 512});
    const Operand ropeCache = joined ? unused : int8 ? r.Nz(ACL_FLOAT16, {1, 4, 128, 16}) : r.Half({1, 128, 1, 64});
    in.insert(in.end(), {r.Half({512}), r.Half({3, 64}), r.Half({3, 64}), r.Half({1, 128, 512}), cache, ropeCache,
                         r.Integers({3}, {9, 2, 77}), int8 ? scale(1) : unused, int8 ? scale(1) : unused});
    Operands out{r.Random(int8 ? ACL_INT8 : ACL_FLOAT16, {3, 1, joined ? 576 : 512}), cache,
                 joined ? unused : r.Half({3, 1, 64}), ropeCache};

    CHECK_OK(AtbMLAPreprocessGetWorkspaceSize(
        in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7], in[8], in[9], in[10], in[11], in[12], in[13], in[14],
        in[15], in[16], in[17], in[18], in[19], in[20], in[21], in[22], in[23], 0, 0, 0, param.epsilon, 2, 2, true,
        true, true, cacheMode, quantMode, out[0], out[1], out[2], out[3], RESULTS(r)));
    out.resize(joined ? 2 : 4);
    r.CheckAgainst(AtbMLAPreprocess, param, in, out);
}

TEST(MlaPreprocess)
{
    CheckPreprocess(MlaPreprocessParam::KVCACHE, MlaPreprocessParam::PER_TOKEN_QUANT_SYMM);
    CheckPreprocess(MlaPreprocessParam::INT8_NZCACHE, MlaPreprocessParam::PER_TENSOR_QUANT_ASYMM);
}

TEST(PagedCacheLoadFromNz)
{
    CRig r;
    const Operand keys = r.Nz(ACL_FLOAT16, {3, 2, 16, 16}), values = r.Nz(ACL_FLOAT16, {3, 1, 16, 16}),
                  tables = r.Integers({2, 2}, {2, 0, 1, 1});
    const Operand lengths = r.Integers({2}, {19, 4}), key = r.Half({23, 32}), value = r.Half({23, 16});
    CHECK_OK(AtbPagedCacheLoadGetWorkspaceSize(keys, values, tables, lengths, key, value, r.Unused(), 0, false, false,
                                               RESULTS(r)));
    r.CheckAgainst(AtbPagedCacheLoad, PagedCacheLoadParam{}, {keys, values, tables, lengths, key, value}, {key, value});
}

TEST(PagedCacheLoadFromNdNeedsStarts)
{
    CRig r;
    const Operand keys = r.Half({3, 16, 1, 32}), values = r.Half({3, 16, 1, 16}),
                  tables = r.Integers({2, 2}, {2, 0, 0, 1});
    const Operand totals = r.Integers({3}, {0, 19, 23}), starts = r.Integers({2}, {0, 16}), key = r.Half({23, 1, 32}),
                  value = r.Half({23, 1, 16});
    CHECK_EQ(
        AtbPagedCacheLoadGetWorkspaceSize(keys, values, tables, totals, key, value, starts, 1, true, false, RESULTS(r)),
        atb::ERROR_INVALID_IN_TENSOR_NUM);
    CHECK(r.op != nullptr);
    atb::DestroyOperation(std::exchange(r.op, nullptr));

    CHECK_OK(
        AtbPagedCacheLoadGetWorkspaceSize(keys, values, tables, totals, key, value, starts, 1, true, true, RESULTS(r)));
    r.CheckAgainst(AtbPagedCacheLoad, PagedCacheLoadParam{PagedCacheLoadParam::K_CACHE_V_CACHE_ND, true, true},
                   {keys, values, tables, totals, key, value, starts}, {key, value});
}

TEST(RingMla)
{
    for (const bool continues : {false, true}) {
        CRig r;
        RingMLAParam param{continues ? RingMLAParam::CALC_TYPE_DEFAULT : RingMLAParam::CALC_TYPE_FIRST_RING, 4, 2,
                           0.125f};
        param.maskType = continues ? param.NO_MASK : param.MASK_TYPE_TRIU;
        Operands in{r.Half({9, 4, 128}), r.Half({9, 4, 64}),  r.Half({9, 2, 128}),
                    r.Half({9, 2, 64}),  r.Half({9, 2, 128}), r.Mask(512),
                    r.Lengths({4, 5}),   r.Half({9, 4, 128}), r.Random(ACL_FLOAT, {4, 9})};
        const Operand out = r.Half({9, 4, 128}), lse = r.Random(ACL_FLOAT, {4, 9});
        CHECK_OK(AtbRingMLAGetWorkspaceSize(in[0], in[1], in[2], in[3], in[4], in[5], in[6],
                                            continues ? in[7] : r.Unused(), continues ? in[8] : r.Unused(), 4, 2,
                                            0.125f, param.kernelType, param.maskType, TYPE_BSND, param.calcType, out,
                                            lse, RESULTS(r)));
        in.resize(continues ? 9 : 7);
        r.CheckAgainst(AtbRingMLA, param, in, {out, lse});
    }
}

TEST(SelfAttentionPrefixEncoder)
{
    SelfAttentionParam param;
    param.headNum = 4;
    param.kvHeadNum = 2;
    param.qkScale = 0.125f;
    param.isTriuMask = 1;
    param.calcType = param.PREFIX_ENCODER;
    param.kernelType = param.KERNELTYPE_HIGH_PRECISION;
    for (const auto type : {param.MASK_TYPE_CAUSAL_MASK, param.MASK_TYPE_NORM_COMPRESS, param.MASK_TYPE_ALIBI_COMPRESS,
                            param.MASK_TYPE_ALIBI_COMPRESS_SQRT}) {
        CRig r;
        param.maskType = type;
        const bool masked = type != param.MASK_TYPE_CAUSAL_MASK,
                   alibi = masked && type != param.MASK_TYPE_NORM_COMPRESS;
        const Operand q = r.Half({5, 4, 32}), keys = r.Half({2, 128, 2, 32}), values = r.Half({2, 128, 2, 32}),
                      tables = r.Integers({1, 2}, {1, 0});
        const auto root = [](float distance) { return std::sqrt(distance); };
        const Operand mask = !alibi ? r.Mask(128)
                             : type == param.MASK_TYPE_ALIBI_COMPRESS
                                 ? r.Mask(256, 60000, [](float distance) { return distance; })
                                 : r.Mask(256, 60000, root);
        const Operand queries = r.Lengths({5}), lengths = r.Lengths({133}), slopes = r.Random(ACL_FLOAT, {4}),
                      out = r.Half({5, 4, 32});
        CHECK_OK(AtbSelfAttentionPrefixEncoderGetWorkspaceSize(q, keys, values, tables, masked ? mask : r.Unused(),
                                                               queries, lengths, alibi ? slopes : r.Unused(), type, 4,
                                                               2, 0.125f, out, RESULTS(r)));
        Operands inputs{q, keys, values, tables};
        Add(inputs, masked, {mask});
        inputs.insert(inputs.end(), {queries, lengths});
        Add(inputs, alibi, {slopes});
        r.CheckAgainst(AtbSelfAttentionPrefixEncoder, param, inputs, {out});
    }
}
