/* Faiss's declarations, and the parts of its use that depend on which Faiss it is. */
#ifndef VB_PLUGINS_FAISS_LIBRARY_H
#define VB_PLUGINS_FAISS_LIBRARY_H

#if VB_FAISS_WHEEL
#include "faiss/wheel.h"
#else
#include <faiss/AutoTune.h>
#include <faiss/IndexFlat.h>
#include <faiss/IndexHNSW.h>
#include <faiss/IndexIVF.h>
#include <faiss/IndexPreTransform.h>
#include <faiss/IndexRefine.h>
#include <faiss/MetaIndexes.h>
#include <faiss/impl/IDSelector.h>
#include <faiss/index_factory.h>
#include <faiss/index_io.h>
#include <faiss/utils/utils.h>
#endif

#include "vecbench/engine.h"

/* An index and what it is made of. Parts that it lacks are null. */
struct Parts {
    faiss::Index *whole = nullptr;
    faiss::Index *core = nullptr; /* inside every transform, id map and refinement */
    faiss::IndexIDMap *id_map = nullptr;
    faiss::IndexRefine *refine = nullptr;
    faiss::IndexIVF *ivf = nullptr;
    faiss::IndexHNSW *hnsw = nullptr;
};

Parts find_parts(faiss::Index *index);

/* Searches the rows that pass `search.filter`, with the index's own parameters. */
void search_filtered(const Parts &parts, const vb_search &search, const float *queries,
                     float *distances);

const char *library_version();

/* Holds Faiss to `isa` where it chooses at run time, and returns what it will use. */
const char *choose_instructions(const std::string &isa);

/* An exception's message without the C++ signature and source position before it. */
std::string plain_message(const std::exception &exception);

#endif
