/* A bare loop over the Faiss that the plug-in uses: no clock, no shared cursor, no answers kept.
 * usage: faiss_loop INDEX QUERIES.fbin K PARAMETER VALUE LOOPS BATCH THREADS; prints the QPS. */
#include <omp.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>
#include <thread>
#include <vector>

#include "faiss/library.h"

static double measure(char **argv)
{
    std::unique_ptr<faiss::Index> index(faiss::read_index(argv[1]));
    faiss::ParameterSpace().set_index_parameter(index.get(), argv[4], std::stod(argv[5]));
    const int64_t k = std::stol(argv[3]), loops = std::stol(argv[6]), batch = std::stol(argv[7]);
    const int64_t threads = std::stol(argv[8]), dim = index->d;

    std::ifstream file(argv[2], std::ios::binary);
    file.exceptions(std::ios::failbit);
    uint32_t shape[2];
    file.read(reinterpret_cast<char *>(shape), sizeof shape);
    const int64_t rows = shape[0];
    /* Aligned as vecbench's are: a query that straddles cache lines is up to 10% slower. */
    std::unique_ptr<float[], decltype(&std::free)> queries(
        static_cast<float *>(std::aligned_alloc(64, (rows * dim + 15) / 16 * 64)), std::free);
    file.read(reinterpret_cast<char *>(queries.get()), rows * dim * 4);

    auto work = [&](int64_t thread, int64_t passes) {
        omp_set_num_threads(1);
        std::vector<float> distances(batch * k);
        std::vector<int64_t> ids(batch * k);
        for (int64_t loop = 0; loop < passes; loop++)
            for (int64_t row = thread * batch; row < rows; row += threads * batch)
                index->search(std::min(batch, rows - row), &queries[row * dim], k, distances.data(),
                              ids.data(), nullptr);
    };
    for (int64_t thread = 0; thread < threads; thread++)
        work(thread, 1); /* warms up */
    double start = omp_get_wtime();
    std::vector<std::jthread> workers(threads);
    for (int64_t thread = 0; thread < threads; thread++)
        workers[thread] = std::jthread(work, thread, loops);
    workers.clear();
    return static_cast<double>(loops * rows) / (omp_get_wtime() - start);
}

int main(int argc, char **argv)
{
    try {
        if (argc != 9)
            throw std::invalid_argument("expected 8 arguments");
        std::cout << measure(argv) << '\n';
        return 0;
    } catch (const std::exception &exception) {
        std::cerr << "faiss_loop: " << exception.what() << '\n';
        return 1;
    }
}
