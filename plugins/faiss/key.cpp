#include "faiss/key.h"

#include <cstdint>
#include <cstdio>
#include <cstring>

namespace
{

/* The size of the code whose name `text` begins with, or 0. */
double code_bytes(const char *text, double dim)
{
    unsigned count = 0, bits = 8;
    if (std::sscanf(text, "PQ%9ux%2u", &count, &bits) > 0)
        return count * (bits / 8.0);
    if (std::sscanf(text, "SQ%2u", &bits) > 0 || std::sscanf(text, "SQ%*[fpb]%2u", &bits) > 0)
        return dim * bits / 8;
    if (std::strncmp(text, "RaBitQ", 6) == 0 || std::strncmp(text, "LSH", 3) == 0)
        return dim / 8 + 8;
    return std::strncmp(text, "Flat", 4) == 0 ? 4 * dim : 0;
}

} // namespace

double bytes_per_row(const char *key, size_t dim)
{
    double codes = 0, beside = 0, floats = 4.0 * dim;
    for (const char *part = key; *part; part += std::strspn(part, ",_(")) {
        unsigned degree = 32;
        codes += code_bytes(part, static_cast<double>(dim));
        if (std::strncmp(part, "RFlat", 5) == 0)
            beside += floats;
        if (std::strncmp(part, "IVF", 3) == 0 || std::strncmp(part, "IDMap", 5) == 0)
            beside += sizeof(int64_t);
        if (std::strncmp(part, "HNSW", 4) == 0 && !std::strstr(key, "IVF")) {
            std::sscanf(part, "HNSW%9u", &degree);
            beside += 8.0 * degree + 16;
        }
        part += std::strcspn(part, ",_(");
    }
    return (codes > 0 ? codes : floats) + beside;
}

const char *code_type(const std::string &key)
{
    std::string first_stage = key.substr(0, key.find(",Refine"));
    if (first_stage.find("SQ8") != std::string::npos)
        return "int8";
    return first_stage.find("SQfp16") != std::string::npos ? "float16" : "codes";
}
