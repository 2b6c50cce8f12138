/* The `cuda-graph` engine. The GPU finds every node's nearest by a full scan of the codes, and
 * prunes them; the `graph` engine's code makes a graph of those, and reads and writes its file. */
#include <cstring>

#include "cuda/plugin.h"
#include "cuda/searcher.h"

/* In C, a function may share a struct's name. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
extern "C" {
#include "engines/graph/foreign.h"
}
#pragma GCC diagnostic pop

namespace gpu
{

const vb_graph_services *graph_services;

namespace
{

constexpr uint32_t MAX_WIDTH = 2048, MAX_PARENTS = 8; /* as shared memory allows */
static_assert(VB_NO_ROW == NO_ROW && VB_GRAPH_MAX_LAYERS == MAX_LAYERS);

struct Parameters {
    Sharing sharing;
    uint64_t graph_degree, intermediate_graph_degree, itopk_size, search_width;
};

/* Makes one of vecbench's calls, whose last argument is its error. */
template <typename Call, typename... Arguments> void call_host(Call call, Arguments... arguments)
{
    vb_error error;
    if (!call(arguments..., &error))
        throw shim::Refusal(error.kind, error.message);
}

struct GraphIndex : Index {
    Parameters parameters;
    vb_graph host = {};
    CodedRows rows;
    Array<uint32_t> edges[MAX_LAYERS], slot_of, top;
    Graph graph = {};

    GraphIndex(const vb_engine_setup &given, const Parameters &chosen)
        : Index(given, chosen.sharing), parameters(chosen)
    {
    }
    GraphIndex(const GraphIndex &) = delete;
    GraphIndex &operator=(const GraphIndex &) = delete;
    ~GraphIndex() override
    {
        graph_services->free(&host);
    }

    vb_graph_settings settings() const
    {
        return {.metric = setup.metric,
                .degree = static_cast<uint32_t>(parameters.graph_degree),
                .build_width = static_cast<uint32_t>(parameters.intermediate_graph_degree),
                .threads = setup.build_threads,
                .seed = setup.seed};
    }

    /* For every row, its nearest nodes. */
    void find_neighbors(uint32_t width, uint32_t *neighbors)
    {
        std::vector<uint8_t> nodes(divide_up(base.rows, 8));
        for (uint64_t row = 0; row < base.rows; row++)
            nodes[row / 8] |= (host.state[row] & VB_ROW_NODE ? 1 : 0) << row % 8;
        Searcher searcher;
        searcher.passing().set(nodes.data(), base.rows);
        const ListSizes sizes = {
            width + 1, ListSizes::for_scan(width + 1, searcher.passing().count()).capacity};
        const Floats all = rows.scorer.rows;
        for (uint32_t first = 0; first < all.count; first += sizes.slice()) {
            const Lists lists =
                searcher.reserve_lists(std::min(sizes.slice(), all.count - first), sizes);
            Scorer scorer = rows.scorer;
            scorer.ranking = Ranking::ESTIMATE;
            scorer.query_codes = {scorer.row_codes.values +
                                      uint64_t{first} * scorer.row_codes.stride,
                                  scorer.row_codes.terms + first, scorer.row_codes.stride};
            searcher.scan_in_stages(scorer, lists, stream);
            keep_neighbors(lists, first, neighbors, stream);
        }
        stream.wait();
    }

    std::vector<uint32_t> choose_edges()
    {
        const uint32_t width = host.settings.build_width, degree = host.settings.degree;
        std::vector<uint32_t> chosen(base.rows * degree, NO_ROW);
        if (std::none_of(host.state, host.state + base.rows,
                         [](uint8_t state) { return state & VB_ROW_NODE; }))
            return chosen;
        Array<uint32_t> neighbors, pruned;
        /* The inner product is no distance, so its graph is linked by l2, as on the CPU. */
        rows.encode(setup.metric == VB_IP ? VB_L2 : setup.metric, stream);
        find_neighbors(width, neighbors.reserve(base.rows * width));
        prune(neighbors.data(), rows.scorer.rows.count, width, degree,
              pruned.reserve(chosen.size()), stream);
        stream.download(chosen.data(), pruned.data(), chosen.size());
        stream.wait();
        return chosen;
    }

    void upload_graph()
    {
        rows.encode(setup.metric, stream);
        graph = {.layers = host.layer_count,
                 .top_count = vb_graph_top_count(&host),
                 .degree = host.settings.degree};
        for (unsigned layer = 0; layer < host.layer_count; layer++)
            graph.edges[layer] =
                stream.upload(edges[layer], host.layers[layer].edges,
                              (layer ? host.layers[layer].slots : base.rows) * graph.degree);
        graph.slot_of = stream.upload(slot_of, host.slot_of, base.rows);
        graph.top = stream.upload(top, host.upper, graph.top_count);
    }

    void build() override
    {
        const vb_graph_settings wanted = settings();
        transfer_seconds = rows.upload({base}, setup.metric, stream);
        call_host(graph_services->choose_nodes, &host, &wanted, &base);
        call_host(graph_services->adopt_edges, &host, choose_edges().data());
        upload_graph();
    }

    void load(const char *path) override
    {
        const vb_graph_settings wanted = settings();
        call_host(graph_services->load, &host, &wanted, path, &base);
        if (host.removed || host.rows.rows != base.rows)
            throw shim::Refusal(VB_ERROR_UNSUPPORTED,
                                std::string(path) + ": rows have been inserted or removed");
        transfer_seconds = rows.upload({base}, setup.metric, stream);
        upload_graph();
    }

    void save(const char *path) override
    {
        call_host(graph_services->save, &host, path);
    }

    void tune(const void *values) override
    {
        parameters.itopk_size = static_cast<const Parameters *>(values)->itopk_size;
        parameters.search_width = static_cast<const Parameters *>(values)->search_width;
    }

    void describe(vb_index_facts &facts) const override
    {
        facts.bytes = rows.bytes() + slot_of.bytes();
        for (const Array<uint32_t> &layer : edges)
            facts.bytes += layer.bytes();
        facts.gpu.host_bytes = graph_services->bytes(&host);
        facts.scanned = "int8";
        facts.version = VB_VERSION;
        facts.effort = "itopk_size";
        facts.effort_max = MAX_WIDTH;
    }

    std::unique_ptr<Client> make_client() override;
};

struct GraphClient : Client {
    Searcher searcher;
    Array<uint32_t> passing_nodes;
    bool nodes_are_sent = false;

    const GraphIndex &index() const
    {
        return *static_cast<const GraphIndex *>(owner);
    }

    /* A node, or the first zero row, passes if any row of its chain does. */
    const uint32_t *send_passing_nodes(const uint8_t *filter, const Stream &stream)
    {
        if (std::exchange(nodes_are_sent, true))
            return passing_nodes.data();
        const vb_graph &host = index().host;
        std::vector<uint32_t> words = searcher.passing().words();
        for (uint32_t node = 0; host.copies && node < host.rows.rows; node++)
            for (uint32_t row = node; row != NO_ROW && (host.state[node] & VB_ROW_NODE);
                 row = host.next_copy[row])
                words[node / 32] |= uint32_t{vb_filter_passes(filter, row)} << node % 32;
        return stream.upload(passing_nodes, words.data(), words.size());
    }

    /* Writes the rows of the nearest chains that pass. Returns whether there were enough. */
    bool list_members(const vb_search &call, uint64_t query, const Scored *nearest,
                      uint32_t k) const
    {
        size_t found = 0;
        for (uint32_t i = 0; i < k; i++)
            for (uint32_t row = nearest[i].row; row != NO_ROW && found < call.k;
                 row = index().host.next_copy[row])
                if (!call.filter || vb_filter_passes(call.filter, row))
                    call.ids[query * call.k + found++] = row;
        return found == call.k;
    }

    /* Returns the queries that found too few rows. */
    std::vector<uint64_t> walk_all(const vb_search &call, Walk plan, const Stream &stream)
    {
        plan.passing = call.filter ? send_passing_nodes(call.filter, stream) : nullptr;
        std::vector<uint64_t> unanswered;
        auto rank = [&](Floats queries, const Lists &lists) {
            const Scorer scorer = searcher.encode_queries(index().rows, queries, lists, stream);
            walk(scorer, index().graph, plan, lists, stream);
            settle(scorer, {}, lists, stream);
        };
        auto deliver = [&](uint64_t query, const Scored *nearest, uint32_t k) {
            if (!list_members(call, query, nearest, k))
                unanswered.push_back(query);
        };
        searcher.search({*call.queries}, {static_cast<uint32_t>(call.k), plan.width + 1}, MAX_SLICE,
                        stream, rank, deliver);
        return unanswered;
    }

    void scan_some(const vb_search &call, const std::vector<uint64_t> &which, const Stream &stream)
    {
        const size_t dim = call.queries->dim;
        std::vector<float> values(which.size() * dim);
        for (size_t i = 0; i < which.size(); i++) {
            memcpy(&values[i * dim], vb_matrix_row(call.queries, which[i]), dim * sizeof(float));
            std::fill_n(call.ids + which[i] * call.k, call.k, -1);
        }
        const vb_matrix queries = {values.data(), which.size(), dim, dim * sizeof(float)};
        const Deliver deliver = ids_into(call);
        searcher.search_exactly(
            index().rows, {queries}, call.k, stream,
            [&](uint64_t i, const Scored *nearest, uint32_t k) { deliver(which[i], nearest, k); });
    }

    /* Where a scan would read fewer rows than a walk, it takes over. */
    void search(const vb_search &call, const Stream &stream) override
    {
        if (searcher.passing().set(call.filter, owner->base.rows))
            nodes_are_sent = false;
        const Parameters &parameters = index().parameters;
        const double passing = searcher.passing().count(), k = static_cast<double>(call.k);
        const double share = passing / static_cast<double>(owner->base.rows);
        const double depth = vb_filtered_depth(k, share);
        const double margin = std::max(static_cast<double>(parameters.itopk_size) - k, 0.0);
        const double width = std::ceil(vb_beam_width(k, depth, margin));
        if (width > MAX_WIDTH || width * index().graph.degree > passing)
            return searcher.search_exactly(index().rows, {*call.queries}, call.k, stream,
                                           ids_into(call));
        const Walk plan = {.width = static_cast<uint32_t>(width),
                           .parents = static_cast<uint32_t>(parameters.search_width),
                           .depth = static_cast<uint32_t>(std::ceil((depth + width) / 2)),
                           .zero_row = index().host.first_zero};
        scan_some(call, walk_all(call, plan, stream), stream);
    }

    void release_buffers() override
    {
        searcher.release_buffers();
        passing_nodes = {};
    }
};

std::unique_ptr<Client> GraphIndex::make_client()
{
    return std::make_unique<GraphClient>();
}

Index *make_index(const vb_engine_setup &setup, const Parameters &given)
{
    Parameters parameters = given;
    if (!parameters.intermediate_graph_degree)
        parameters.intermediate_graph_degree = 2 * parameters.graph_degree;
    require_degrees(parameters.graph_degree, parameters.intermediate_graph_degree);
    require_at_most(setup.dim, MAX_DIM, "dimensions");
    if (!graph_services || graph_services->graph_size != sizeof(vb_graph))
        throw shim::Refusal(VB_ERROR_FAILED, "the cuda plug-in was built for another vecbench");
    return new GraphIndex(setup, parameters);
}

} // namespace

vb_engine graph_engine()
{
    static const vb_option options[] = {
        count_option("graph_degree", offsetof(Parameters, graph_degree), 4, VB_GRAPH_MAX_DEGREE,
                     "32", "edges from each node"),
        count_option(
            "intermediate_graph_degree", offsetof(Parameters, intermediate_graph_degree), 4,
            VB_GRAPH_MAX_WIDTH, nullptr,
            "nearest nodes among which those edges are chosen (default: 2 x graph_degree)"),
        itopk_option(offsetof(Parameters, itopk_size), MAX_WIDTH),
        search_width_option(offsetof(Parameters, search_width), MAX_PARENTS, "4"),
        buffers_option,
        streams_option,
        {},
    };
    return complete_engine({.name = GPU_NAME("cuda-graph"),
                            .summary = "the graph engine's graph, built and walked on a GPU",
                            .options = options,
                            .params_size = sizeof(Parameters),
                            .create = create<Parameters, make_index>},
                           true);
}

} // namespace gpu
