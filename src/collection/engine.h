/* The reference collection as an engine. Row i is the record whose "id" is i + 1. */
#ifndef VB_COLLECTION_ENGINE_H
#define VB_COLLECTION_ENGINE_H

#include "vecbench/engine.h"

/* Callbacks only: a vb_stacked_engine supplies the rest. */
extern const struct vb_engine vb_collection_callbacks;

/* What a measurement stores and asks for, here and on a server: see vb_row_bucket. */
#define VB_ROW_FIELDS                                                        \
    "[{\"FieldName\":\"id\",\"FieldType\":\"int64\",\"IsPrimaryKey\":true}," \
    "{\"FieldName\":\"bucket\",\"FieldType\":\"int64\"},"                    \
    "{\"FieldName\":\"vector\",\"FieldType\":\"vector\",\"Dim\":%zu}]"
#define VB_ROW_FILTER "{\"op\":\"must\",\"field\":\"bucket\",\"conds\":[0]}"

#endif
