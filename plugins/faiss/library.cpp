#include "faiss/library.h"

#include <cstring>

#include "shim.h"

#define FAISS_AT_LEAST(minor) (FAISS_VERSION_MAJOR > 1 || FAISS_VERSION_MINOR >= (minor))

#if !VB_FAISS_WHEEL && FAISS_AT_LEAST(14)
#include <faiss/utils/simd_levels.h>
#endif

Parts find_parts(faiss::Index *index)
{
    Parts parts = {.whole = index};
    while (index) {
        parts.core = index;
        if (auto *transform = dynamic_cast<faiss::IndexPreTransform *>(index)) {
            index = transform->index;
        } else if (auto *id_map = dynamic_cast<faiss::IndexIDMap *>(index)) {
            parts.id_map = id_map;
            index = id_map->index;
        } else if (auto *refine = dynamic_cast<faiss::IndexRefine *>(index)) {
            parts.refine = refine;
            index = refine->base_index;
        } else {
            index = nullptr;
        }
    }
    parts.ivf = dynamic_cast<faiss::IndexIVF *>(parts.core);
    parts.hnsw = dynamic_cast<faiss::IndexHNSW *>(parts.core);
    return parts;
}

/* A filter travels in a parameter object, whose defaults would override the index's settings. */
void search_filtered(const Parts &parts, const vb_search &search, const float *queries,
                     float *distances)
{
    faiss::SearchParameters plain, *parameters = &plain;
    faiss::SearchParametersIVF ivf;
    if (parts.ivf) {
        ivf.nprobe = parts.ivf->nprobe;
        ivf.max_codes = parts.ivf->max_codes;
        parameters = &ivf;
    }
#if !FAISS_AT_LEAST(11)
    faiss::SearchParametersHNSW hnsw;
    if (parts.hnsw) {
        hnsw.efSearch = parts.hnsw->hnsw.efSearch;
        parameters = &hnsw;
    }
#endif
    faiss::IDSelectorBitmap selector((parts.whole->ntotal + 7) / 8, search.filter);
    parameters->sel = &selector;
#if FAISS_AT_LEAST(8)
    faiss::IndexRefineSearchParameters refine;
    if (parts.refine) {
        refine.k_factor = parts.refine->k_factor;
        refine.base_index_params = parameters;
        parameters = &refine;
    }
#endif
    try {
        parts.whole->search(static_cast<int64_t>(search.queries->rows), queries,
                            static_cast<int64_t>(search.k), distances, search.ids, parameters);
    } catch (const std::exception &exception) {
        if (!std::strstr(exception.what(), "params") && !std::strstr(exception.what(), "support"))
            throw;
        throw shim::Refusal(VB_ERROR_UNSUPPORTED,
                            "this kind of index takes no filter: " + plain_message(exception));
    }
}

const char *library_version()
{
    static const std::string version = std::to_string(FAISS_VERSION_MAJOR) + "." +
                                       std::to_string(FAISS_VERSION_MINOR) + "." +
                                       std::to_string(FAISS_VERSION_PATCH);
#if VB_FAISS_WHEEL
    if (faiss::get_version() != version)
        throw shim::Refusal(VB_ERROR_FAILED, "the plug-in was built for Faiss " + version +
                                                 " but found " + faiss::get_version() +
                                                 "; run scripts/plugins again");
#endif
    return version.c_str();
}

const char *choose_instructions([[maybe_unused]] const std::string &isa)
{
    std::string in_use = faiss::get_compile_options();
#if FAISS_AT_LEAST(14)
    if (in_use.find("DD") != std::string::npos) { /* dynamic dispatch */
        if (isa != "avx512" && faiss::SIMDConfig::get_level_name().starts_with("AVX"))
            faiss::SIMDConfig::set_level(isa == "avx2" ? faiss::SIMDLevel::AVX2
                                                       : faiss::SIMDLevel::NONE);
        in_use = faiss::SIMDConfig::get_level_name();
    }
#endif
    for (const char *name : {"avx512", "avx2", "sve", "neon"})
        if (strcasestr(in_use.c_str(), name))
            return name;
    return "scalar";
}

/* Faiss writes "Error in <function> at <file>:<line>: [Error: '<condition>' failed: ]<text>". */
std::string plain_message(const std::exception &exception)
{
    std::string text = exception.what();
    size_t place = text.starts_with("Error in ") ? text.find(" at ") : std::string::npos;
    size_t start = text.find(": ", place);
    if (start != std::string::npos)
        text.erase(0, start + 2);
    static const std::string failed = "' failed: ";
    start = text.find(failed);
    if (start != std::string::npos)
        text.erase(0, start + failed.size());
    else if (text.starts_with("Error: '"))
        text.replace(0, std::strlen("Error:"), "the check");
    return text.erase(text.find_last_not_of(" \n") + 1);
}
