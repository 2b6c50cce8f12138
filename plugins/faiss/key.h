/* What a factory string says of an index that has not been built. */
#ifndef VB_PLUGINS_FAISS_KEY_H
#define VB_PLUGINS_FAISS_KEY_H

#include <string>

/* Roughly. A key whose codes are not known here counts as float32. */
double bytes_per_row(const char *key, size_t dim);

/* What a search of an index that is not flat reads: "int8", "float16" or "codes". */
const char *code_type(const std::string &key);

#endif
