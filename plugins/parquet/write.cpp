#include "parquet/write.h"

#include <arrow/io/file.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <numeric>
#include <vector>

#include "shim.h"

struct vb_parquet_output {
    std::shared_ptr<arrow::io::FileOutputStream> stream;
    std::unique_ptr<parquet::ParquetFileWriter> writer;
    parquet::RowGroupWriter *group = nullptr;
    int64_t rows = 0;
    size_t group_bytes = 0;
    std::vector<int16_t> definitions, repetitions;
};

namespace
{

using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;

/* A row group waits in memory until it is whole. */
constexpr size_t group_limit = size_t{32} << 20;

/* The list, its repeated group and the element each add a level. */
constexpr int16_t element_defined = 3;

NodePtr make_element(vb_dtype dtype)
{
    if (!vb_dtype_is_integer(dtype))
        return PrimitiveNode::Make("element", Repetition::OPTIONAL,
                                   dtype == VB_FLOAT32 ? parquet::Type::FLOAT
                                                       : parquet::Type::DOUBLE);
    int bits = 8 << (dtype - VB_UINT8) / 2;
    return PrimitiveNode::Make("element", Repetition::OPTIONAL,
                               parquet::LogicalType::Int(bits, (dtype - VB_UINT8) % 2),
                               bits == 64 ? parquet::Type::INT64 : parquet::Type::INT32);
}

std::shared_ptr<GroupNode> make_schema(const char *column, vb_dtype dtype)
{
    NodePtr id = PrimitiveNode::Make("id", Repetition::REQUIRED, parquet::Type::INT64);
    NodePtr repeated = GroupNode::Make("list", Repetition::REPEATED, {make_element(dtype)});
    NodePtr list =
        GroupNode::Make(column, Repetition::OPTIONAL, {repeated}, parquet::LogicalType::List());
    return std::static_pointer_cast<GroupNode>(
        GroupNode::Make("schema", Repetition::REQUIRED, {id, list}));
} /* NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses count of the shared pointers */

template <typename Type, typename Value = typename Type::c_type>
void write_values(vb_parquet_output &output, const vb_matrix &rows)
{
    using Stored = typename Type::c_type;
    size_t count = rows.rows * rows.dim;
    const auto *values = static_cast<const Value *>(rows.data);
    std::vector<Stored> widened(values, values + (std::is_same_v<Value, Stored> ? 0 : count));
    static_cast<parquet::TypedColumnWriter<Type> *>(output.group->column(1))
        ->WriteBatch(static_cast<int64_t>(count), output.definitions.data(),
                     output.repetitions.data(),
                     widened.empty() ? static_cast<const Stored *>(rows.data) : widened.data());
    output.group_bytes += count * sizeof(Stored);
}

void write_lists(vb_parquet_output &output, const vb_matrix &rows)
{
    output.definitions.resize(rows.rows * rows.dim, element_defined);
    output.repetitions.resize(rows.rows * rows.dim, 1);
    for (uint64_t row = 0; row < rows.rows; row++)
        output.repetitions[row * rows.dim] = 0;
    switch (rows.dtype) {
    case VB_FLOAT32:
        return write_values<parquet::FloatType>(output, rows);
    case VB_FLOAT64:
        return write_values<parquet::DoubleType>(output, rows);
    case VB_UINT8:
        return write_values<parquet::Int32Type, uint8_t>(output, rows);
    case VB_INT8:
        return write_values<parquet::Int32Type, int8_t>(output, rows);
    case VB_UINT16:
        return write_values<parquet::Int32Type, uint16_t>(output, rows);
    case VB_INT16:
        return write_values<parquet::Int32Type, int16_t>(output, rows);
    case VB_UINT32:
    case VB_INT32:
        return write_values<parquet::Int32Type>(output, rows);
    default:
        return write_values<parquet::Int64Type>(output, rows);
    }
}

} // namespace

vb_parquet_output *output::create(const char *path, const char *column, vb_dtype dtype,
                                  vb_error *error)
{
    std::unique_ptr<vb_parquet_output> output;
    bool ok = shim::guarded(error, [&] {
        output = std::make_unique<vb_parquet_output>();
        PARQUET_ASSIGN_OR_THROW(output->stream, arrow::io::FileOutputStream::Open(path));
        /* Vectors gain nothing from dictionaries or statistics, and little from a codec. */
        auto properties = parquet::WriterProperties::Builder()
                              .disable_dictionary()
                              ->disable_statistics()
                              ->disable_write_page_index()
                              ->set_size_statistics_level(parquet::SizeStatisticsLevel::None)
                              ->build();
        output->writer = parquet::ParquetFileWriter::Open(output->stream,
                                                          make_schema(column, dtype), properties);
    });
    return ok ? output.release() : nullptr;
}

bool output::append(vb_parquet_output *output, const vb_matrix *dense, const int64_t *ids,
                    vb_error *error)
{
    return shim::guarded(error, [&] {
        if (!output->group || output->group_bytes >= group_limit) {
            output->group = output->writer->AppendBufferedRowGroup();
            output->group_bytes = 0;
        }
        std::vector<int64_t> counted(ids ? 0 : dense->rows);
        std::iota(counted.begin(), counted.end(), output->rows);
        static_cast<parquet::Int64Writer *>(output->group->column(0))
            ->WriteBatch(static_cast<int64_t>(dense->rows), nullptr, nullptr,
                         ids ? ids : counted.data());
        write_lists(*output, *dense);
        output->rows += static_cast<int64_t>(dense->rows);
    });
}

bool output::finish(vb_parquet_output *output, vb_error *error)
{
    return shim::guarded(error, [&] {
        output->writer->Close(); /* a second time, this does nothing */
        PARQUET_THROW_NOT_OK(output->stream->Close());
    });
}

void output::release(vb_parquet_output *output)
{
    delete output;
}
