/* MemoryAgentBench's Parquet files, as the JSON Lines that Hugging Face's library would export. */
#ifndef VB_QUALITY_AGENT_PARQUET_H
#define VB_QUALITY_AGENT_PARQUET_H

#include "quality/document.h"

/* As vb_document_open, but a Parquet file gives a line for each row, with the tasks' columns. */
bool vb_agent_document_open(struct vb_document *document, const char *path, struct vb_error *error);

#endif
