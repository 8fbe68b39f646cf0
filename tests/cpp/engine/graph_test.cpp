// Graphs: their checks, views, workspace and builder.
#include "adds.h"

using namespace atb;

static void Flatten(const Dims &shape, Dims &flat) { flat = Int32({shape.dims[0] * shape.dims[1]}).shape; }

TEST(AChainNeedsWorkspaceForTwoTensors)
{
    Sum sum({3, 211});
    const Owned chain(Create(Chain(100)));
    CHECK(sum.Run(*chain, sum.pack) == Combine(1, sum.x, 100, sum.y));
    CHECK_EQ(sum.workspaceSize, 2U * 2560);
}

TEST(NestingIsLimited)
{
    Sum sum({3, 211});
    Operation *nested = NewAdd();
    const auto around = [](Operation *inner) { return GraphParam{"Around", 2, 1, 0, {MakeNode(inner, {0, 1}, {2})}}; };
    for (int depth = 0; depth < 64; ++depth) {
        nested = Create(around(nested));
    }
    const Owned deepest(nested);
    CHECK(sum.Run(*deepest, sum.pack) == Combine(1, sum.x, 1, sum.y));
    CHECK_FAILS(CreateOperation(around(deepest.get()), &nested), ERROR_INVALID_GRAPH, "more than 64 deep");
}

TEST(RandomGraphsKeepEveryLiveTensor)
{
    for (uint32_t seed = 0; seed < 20; ++seed) {
        Sum sum({130});
        const Values picks = Varied(80, seed);
        std::vector<std::pair<uint32_t, Values>> made = {{0, sum.x}, {1, sum.y}};
        GraphParam graph{"Random", 2, 1, 39, {}};
        for (uint32_t i = 0; i < 40; ++i) {
            const auto a = made[made.size() - 1 - (static_cast<uint32_t>(picks[2 * i]) >> 16) % 2];
            const auto b = made[(static_cast<uint32_t>(picks[2 * i + 1]) >> 16) % made.size()];
            const bool nested = i % 7 == 3;
            made.emplace_back(i == 39 ? 2 : 3 + i, Combine(1, a.second, nested ? 3 : 1, b.second));
            graph.nodes.push_back(
                MakeNode(nested ? Create(Chain(3)) : NewAdd(), {a.first, b.first}, {made.back().first}));
        }
        const Owned operation(Create(graph));
        CHECK(sum.Run(*operation, sum.pack) == made.back().second);
        CHECK(sum.workspaceSize < 30 * 1024);
    }
}

TEST(BrokenGraphsAreRefusedAndLeaveTheirOperations)
{
    const Owned a(NewAdd());
    const Owned b(NewAdd());
    const GraphParam good{"Good", 2, 1, 1, {MakeNode(a.get(), {0, 1}, {3}), MakeNode(b.get(), {3, 1}, {2})}};
    const auto create = [&](const std::function<void(GraphParam &)> &damage) {
        GraphParam graph = good;
        damage(graph);
        Operation *operation = nullptr;
        return CreateOperation(graph, &operation);
    };
    CHECK_FAILS(create([](auto &g) { g.name = "no spaces"; }), ERROR_INVALID_GRAPH, "letters");
    CHECK_FAILS(create([](auto &g) { g.name.assign(129, 'g'); }), ERROR_INVALID_GRAPH, "128");
    CHECK_FAILS(create([](auto &g) { g.inTensorNum = 257; }), ERROR_INVALID_GRAPH, "256");
    CHECK_FAILS(create([](auto &g) { g.nodes.resize(1025); }), ERROR_INVALID_GRAPH, "1024");
    CHECK_FAILS(create([](auto &g) { g.nodes[1].operation = nullptr; }), ERROR_INVALID_GRAPH, "null operation");
    CHECK_FAILS(create([&](auto &g) { g.nodes[1].operation = a.get(); }), ERROR_INVALID_GRAPH, "operation of node 0");
    CHECK_FAILS(create([](auto &g) { g.nodes[0].inTensorIds = {0}; }), ERROR_INVALID_GRAPH, "lists 1 inputs");
    CHECK_FAILS(create([](auto &g) { g.nodes[0].outTensorIds = {4}; }), ERROR_INVALID_GRAPH, "names tensor 4");
    CHECK_FAILS(create([](auto &g) { std::swap(g.nodes[0], g.nodes[1]); }), ERROR_INVALID_GRAPH, "no earlier node");
    CHECK_FAILS(create([](auto &g) { g.internalTensorNum = 2; }), ERROR_INVALID_GRAPH, "no node writes tensor 4");
    CHECK_EQ(a->GetName(), "AddcustomOperation");
}

TEST(ANodesErrorNamesTheNode)
{
    Sum sum;
    const Owned outer(Create(GraphParam{"", 2, 1, 0, {MakeNode(Create(Chain(2)), {0, 1}, {2})}}));
    VariantPack wrong = sum.pack;
    wrong.inTensors[1] = sum.Tensor({7, 1});
    CHECK_FAILS(sum.Setup(*outer, wrong), ERROR_INVALID_TENSOR_DIM,
                "GraphOperation: node 0 (Chain): node 0 (AddcustomOperation): y has shape [7, 1]");
    CHECK_FAILS(sum.Setup(*outer, {sum.pack.inTensors, {sum.Tensor({7, 12})}}), ERROR_INVALID_TENSOR_DIM, "output 0");
    CHECK_FAILS(sum.Setup(*outer, {sum.pack.inTensors, {sum.Tensor({13, 7})}}), ERROR_INVALID_TENSOR_DIM, "output 0");
}

TEST(NodesWorkInPlaceAndReadOutputs)
{
    Sum sum;
    const Owned graph(Create(GraphParam{"InPlace", 2, 1, 0, {AddNode(0, 1, 0), AddNode(0, 1, 2), AddNode(2, 2, 2)}}));
    CHECK(sum.Run(*graph, sum.pack) == Combine(2, sum.x, 4, sum.y));
    CHECK(Read(sum.pack.inTensors[0]) == Combine(1, sum.x, 1, sum.y));
}

TEST(AReshapeIsAViewForOneNode)
{
    Sum sum;
    GraphParam graph = Chain(2);
    graph.nodes[1].inTensorReshapeFuncs = {Flatten, Flatten};
    const Owned operation(Create(graph));
    SVector<TensorDesc> out;
    CHECK_OK(operation->InferShape({Int32({7, 13}), Int32({7, 13})}, out));
    CHECK(ShapeOf(out[0]) == Shape({91}));
    CHECK(sum.Run(*operation, {sum.pack.inTensors, {sum.Tensor({91})}}) == Combine(1, sum.x, 2, sum.y));

    graph = Chain(1);
    graph.nodes[0].inTensorReshapeFuncs = {[](const Dims &, Dims &grown) { grown = Int32({92}).shape; }};
    CHECK_FAILS(sum.Setup(*Owned(Create(graph)), sum.pack), ERROR_INVALID_TENSOR_DIM, "changes its element count");
}

TEST(ChunksSelectPartsOfInputsAndInternals)
{
    Sum sum({6, 5});
    const auto chunked = [](const SVector<Chunk> &chunks) {
        GraphParam graph = Chain(2);
        graph.nodes[1].inTensorChunks = chunks;
        return Owned(Create(graph));
    };
    const VariantPack pack{sum.pack.inTensors, {sum.Tensor({2, 5})}};
    const Values first = Combine(1, sum.x, 1, sum.y);
    CHECK(sum.Run(*chunked({{3, 2}, {3, 1}}), pack) ==
          Combine(1, {first.begin() + 20, first.end()}, 1, {sum.y.begin() + 10, sum.y.begin() + 20}));

    CHECK_FAILS(sum.Setup(*chunked({Chunk{3, 0}}), pack), ERROR_INVALID_PARAM, "has 1 entries");
    CHECK_FAILS(sum.Setup(*chunked({{0, 0}, {0, 0}}), pack), ERROR_INVALID_PARAM, "chunk 0 of 0");
    CHECK_FAILS(sum.Setup(*chunked({{3, 3}, {3, 0}}), pack), ERROR_INVALID_PARAM, "chunk 3 of 3");
    CHECK_FAILS(sum.Setup(*chunked({{4, 0}, {4, 0}}), pack), ERROR_INVALID_PARAM, "does not divide");
}

TEST(AnInferShapeFuncReplacesInference)
{
    Sum sum;
    const auto with = [](const InferShapeFunc &infer) {
        GraphParam graph = Chain(2);
        graph.inferShapeFunc = infer;
        return Owned(Create(graph));
    };
    const SVector<TensorDesc> in = {Int32({7, 13}), Int32({7, 13})};
    SVector<TensorDesc> out;
    const Owned flat = with([](const auto &, auto &descs) { return descs[0] = Int32({91}), NO_ERROR; });
    CHECK_OK(flat->InferShape(in, out));
    CHECK(sum.Run(*flat, {sum.pack.inTensors, {sum.Tensor(ShapeOf(out[0]))}}) == Combine(1, sum.x, 2, sum.y));

    CHECK_EQ(with([](const auto &, auto &) { return ERROR_HCCL_FAIL; })->InferShape(in, out), ERROR_HCCL_FAIL);
    CHECK_FAILS(with([](const auto &, auto &) { return NO_ERROR; })->InferShape(in, out),
                ERROR_GRAPH_INFERSHAPE_FUNC_FAIL, "left output 0");
    CHECK_FAILS(with([](const auto &, auto &) -> Status { throw std::runtime_error("oops"); })->InferShape(in, out),
                ERROR_GRAPH_INFERSHAPE_FUNC_FAIL, "oops");
}

TEST(TheBuilderMakesGraphsFromNames)
{
    Sum sum;
    GraphOpBuilder *builder = nullptr;
    CHECK_OK(CreateGraphOpBuilder(&builder));
    CHECK_OK(builder->Init("Broken", nullptr, {"x", "y"}, {"z"}));
    CHECK_FAILS(builder->AddOperation(nullptr, {"x", "y"}, {"z"}), ERROR_INVALID_PARAM, "null");
    CHECK_OK(builder->AddOperation(NewAdd(), {"x", "typo"}, {"z"}));
    CHECK(builder->Build() == nullptr);

    CHECK_OK(builder->Init("Built", nullptr, {"x", "y"}, {"z"}));
    CHECK_OK(builder->AddOperation(infer::AddcustomParam{}, {"x", "y"}, {"sum"}));
    CHECK_OK(builder->Reshape("sum", Flatten, "flatSum"));
    CHECK_OK(builder->Reshape("y", Flatten, "flatY"));
    CHECK_OK(builder->Reshape("flatY", Flatten, "viewOfView"));
    CHECK_OK(builder->AddOperation(NewAdd(), {"flatSum", "viewOfView"}, {"z"}));
    const Owned graph(builder->Build());
    CHECK_OK(DestroyGraphOpBuilder(builder));
    CHECK_EQ(graph->GetName(), "Built");
    CHECK(sum.Run(*graph, {sum.pack.inTensors, {sum.Tensor({91})}}) == Combine(1, sum.x, 2, sum.y));
}
