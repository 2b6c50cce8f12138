/* The writing half of vb_parquet_library. */
#ifndef VB_PLUGINS_PARQUET_WRITE_H
#define VB_PLUGINS_PARQUET_WRITE_H

#include "formats/parquet_library.h"

namespace output
{

vb_parquet_output *create(const char *path, const char *column, vb_dtype dtype, vb_error *error);
bool append(vb_parquet_output *output, const vb_matrix *dense, const int64_t *ids, vb_error *error);
bool finish(vb_parquet_output *output, vb_error *error);
void release(vb_parquet_output *output);

} // namespace output

#endif
