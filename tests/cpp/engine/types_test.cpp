// SVector, Utils and Context.
#include <thread>

#include "rig.h"

using namespace atb;

static_assert(sizeof(Dims) == 72 && sizeof(TensorDesc) == 80 && sizeof(Tensor) == 104 && sizeof(VariantPack) == 13568);

template <class Exception, class Body> static bool Throws(const Body &body)
{
    try {
        body();
    } catch (const Exception &) {
        return true;
    }
    return false;
}

TEST(SVectorGrowsTo256AndKeepsItsElements)
{
    SVector<std::string> names = {"a long name that does not fit in the string itself"};
    while (names.size() < MAX_SVECTOR_SIZE) {
        names.push_back(names[0]);
    }
    const SVector<std::string> copy = names;
    CHECK(copy == names && copy[255] == copy[0]);
    CHECK(Throws<MaxSizeExceeded>([&] { names.push_back("one more"); }));
    CHECK(Throws<std::out_of_range>([&] { return names[256]; }));
    CHECK(Throws<std::out_of_range>([] { SVector<int>{1}.insert(2, 0); }));
}

TEST(SVectorInsertsComparesAndPrints)
{
    SVector<int> items(2, 7);
    items.insert(1, 3);
    items.resize(4);
    std::ostringstream text;
    text << items;
    CHECK_EQ(text.str(), "7,3,7,0");
    CHECK(SVector<int>({9}) < items && items < SVector<int>({7, 4, 0, 0}) && !(items < items));
}

TEST(UtilsGiveSizesAndEncodeScales)
{
    CHECK_EQ(Utils::GetTensorSize(Int32({3, 5})), 60U);
    CHECK_EQ(Utils::GetTensorNumel(Int32({})), 0U);
    CHECK_EQ(Utils::GetTensorNumel(Int32({3, -1})), 0U);
    CHECK_EQ(Utils::GetTensorNumel(Int32({int64_t{1} << 40, int64_t{1} << 40})), 0U);
    TensorDesc desc = Int32({6});
    desc.dtype = ACL_INT4;
    CHECK_EQ(Utils::GetTensorSize(desc), 0U);
    desc.dtype = ACL_DT_UNDEFINED;
    CHECK_EQ(Utils::GetTensorSize(desc), 6U);

    const float scale = -2.0F;
    uint64_t encoded = ~uint64_t{0};
    Utils::QuantParamConvert(&scale, &encoded, 1);
    CHECK_EQ(encoded, 0xC0000000U);
}

TEST(ContextRefusesBadSettings)
{
    const Rig rig;
    Context *context = nullptr;
    CHECK_FAILS(CreateContext(nullptr), ERROR_INVALID_PARAM, "null");
    CHECK_FAILS(CreateContext(&context, 127, 32), ERROR_INVALID_PARAM, "128 to 1024");
    CHECK_FAILS(CreateContext(&context, 128, 1025), ERROR_INVALID_PARAM, "32 to 1024");
    CHECK_FAILS(CreateContext(&context, malloc, nullptr), ERROR_INVALID_PARAM, "both");
    CHECK_FAILS(rig.context->SetExecuteStreams({}), ERROR_INVALID_PARAM, "empty");
    CHECK_FAILS(rig.context->SetExecuteType(static_cast<ExecuteType>(3)), ERROR_INVALID_PARAM, "got 3");
    CHECK_FAILS(rig.context->SetLaunchMode(static_cast<LaunchMode>(2)), ERROR_INVALID_PARAM, "got 2");
    CHECK(rig.context->GetExecuteStreams() == rig.streams);

    std::string message;
    std::thread([&] { message = CreateContext(&context) != NO_ERROR ? atb_py::GetLastErrorMessage() : ""; }).join();
    CHECK_CONTAINS(message, "aclrtSetDevice");
}
