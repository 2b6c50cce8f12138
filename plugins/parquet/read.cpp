/* Leaf columns through libparquet's readers, which stream pages and build no Arrow arrays. */
#include <arrow/memory_pool.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <deque>
#include <vector>

#include "parquet/write.h"
#include "shim.h"

namespace
{

struct Cursor {
    int next_group = 0;
    std::shared_ptr<parquet::RowGroupReader> group;
    std::shared_ptr<parquet::ColumnReader> column;
};

struct File : vb_parquet_file {
    std::unique_ptr<parquet::ParquetFileReader> reader;
    std::deque<std::string> paths;
    std::vector<vb_parquet_leaf> leaf_list;
    std::vector<uint64_t> group_starts = {0}; /* and then the end */

    std::vector<Cursor> cursors; /* one for each leaf */
    int leaf = 0;
};

std::string path_of(const parquet::schema::Node *node)
{
    const parquet::schema::Node *parent = node->parent();
    if (!parent->parent())
        return node->name();
    bool only_makes_a_list = parent->logical_type()->is_list() ||
                             (parent->is_repeated() && parent->parent()->logical_type()->is_list());
    return only_makes_a_list ? path_of(parent) : path_of(parent) + "." + node->name();
}

bool find_dtype(const parquet::ColumnDescriptor &column, vb_dtype *dtype)
{
    const parquet::LogicalType &logical = *column.logical_type();
    if (logical.is_int()) {
        const auto &integer = static_cast<const parquet::IntLogicalType &>(logical);
        int size = __builtin_ctz(integer.bit_width() / 8);
        *dtype = static_cast<vb_dtype>(VB_UINT8 + 2 * size + integer.is_signed());
        return true;
    }
    switch (column.physical_type()) {
    case parquet::Type::FLOAT:
        return *dtype = VB_FLOAT32, true;
    case parquet::Type::DOUBLE:
        return *dtype = VB_FLOAT64, true;
    case parquet::Type::INT32:
        return *dtype = VB_INT32, logical.is_none();
    case parquet::Type::INT64:
        return *dtype = VB_INT64, logical.is_none();
    default:
        return *dtype = VB_FLOAT16, logical.is_float16();
    }
}

void describe_leaves(File &file)
{
    const parquet::SchemaDescriptor &schema = *file.reader->metadata()->schema();
    for (int i = 0; i < schema.num_columns(); i++) {
        const parquet::ColumnDescriptor &column = *schema.Column(i);
        vb_parquet_leaf leaf = {
            .path = file.paths.emplace_back(path_of(column.schema_node().get())).c_str(),
            .repeats = column.max_repetition_level(),
            .defined = column.max_definition_level()};
        if (column.physical_type() == parquet::Type::BYTE_ARRAY)
            leaf.kind = VB_PARQUET_TEXT;
        else if (find_dtype(column, &leaf.dtype))
            leaf.kind = VB_PARQUET_NUMBER;
        file.leaf_list.push_back(leaf);
    }
    file.cursors.resize(file.leaf_list.size());
    file.leaves = file.leaf_list.data();
    file.leaf_count = file.leaf_list.size();
}

vb_parquet_file *open_file(const char *path, vb_error *error)
{
    std::unique_ptr<File> file;
    bool ok = shim::guarded(error, [&] {
        file = std::make_unique<File>();
        parquet::ReaderProperties properties(arrow::system_memory_pool());
        properties.enable_buffered_stream(); /* or a row group's whole column is read at once */
        properties.set_page_checksum_verification(true);
        file->reader = parquet::ParquetFileReader::OpenFile(path, false, properties);
        const parquet::FileMetaData &metadata = *file->reader->metadata();
        for (int i = 0; i < metadata.num_row_groups(); i++)
            file->group_starts.push_back(file->rows += metadata.RowGroup(i)->num_rows());
        describe_leaves(*file);
    });
    return ok ? file.release() : nullptr;
}

int group_of(const File &file, uint64_t row)
{
    auto after = std::upper_bound(file.group_starts.begin(), file.group_starts.end(), row);
    return static_cast<int>(after - file.group_starts.begin() - 1);
}

uint64_t group_start(const vb_parquet_file *opened, uint64_t row)
{
    const File &file = *static_cast<const File *>(opened);
    return file.group_starts[group_of(file, row)];
}

bool seek(vb_parquet_file *opened, size_t leaf, uint64_t *row, vb_error *error)
{
    File &file = *static_cast<File *>(opened);
    if (leaf >= file.leaf_count)
        return VB_FAIL(error, "there is no column %zu", leaf);
    file.leaf = static_cast<int>(leaf);
    Cursor &cursor = file.cursors[leaf];
    cursor.next_group = group_of(file, *row);
    cursor.column = nullptr;
    *row = file.group_starts[cursor.next_group];
    return true;
}

void resume(vb_parquet_file *opened, size_t leaf)
{
    static_cast<File *>(opened)->leaf = static_cast<int>(leaf);
}

template <typename Type> int64_t read_stored(File &file, vb_parquet_batch &batch, void *values)
{
    int64_t present = 0;
    batch.count =
        static_cast<parquet::TypedColumnReader<Type> &>(*file.cursors[file.leaf].column)
            .ReadBatch(static_cast<int64_t>(batch.count), batch.definitions, batch.repetitions,
                       static_cast<typename Type::c_type *>(values), &present);
    return present;
}

template <typename Type, typename Convert>
void read_converted(File &file, vb_parquet_batch &batch, Convert convert)
{
    std::vector<typename Type::c_type> stored(batch.count);
    stored.resize(read_stored<Type>(file, batch, stored.data()));
    std::transform(stored.begin(), stored.end(),
                   static_cast<decltype(convert(stored[0])) *>(batch.values), convert);
}

void read_values(File &file, const vb_parquet_leaf &leaf, vb_parquet_batch &batch)
{
    if (leaf.kind == VB_PARQUET_OTHER)
        throw std::runtime_error("the column holds neither numbers nor text");
    if (leaf.kind == VB_PARQUET_TEXT)
        read_converted<parquet::ByteArrayType>(file, batch, [](parquet::ByteArray text) {
            return vb_parquet_text{text.len, reinterpret_cast<const char *>(text.ptr)};
        });
    else if (leaf.dtype == VB_FLOAT16)
        read_converted<parquet::FLBAType>(file, batch, [](parquet::FLBA half) {
            return static_cast<uint16_t>(half.ptr[0] | half.ptr[1] << 8);
        });
    else if (leaf.dtype == VB_UINT8 || leaf.dtype == VB_INT8)
        read_converted<parquet::Int32Type>(
            file, batch, [](int32_t value) { return static_cast<uint8_t>(value); });
    else if (leaf.dtype == VB_UINT16 || leaf.dtype == VB_INT16)
        read_converted<parquet::Int32Type>(
            file, batch, [](int32_t value) { return static_cast<uint16_t>(value); });
    else if (leaf.dtype == VB_UINT32 || leaf.dtype == VB_INT32)
        read_stored<parquet::Int32Type>(file, batch, batch.values);
    else if (leaf.dtype == VB_FLOAT32)
        read_stored<parquet::FloatType>(file, batch, batch.values);
    else if (leaf.dtype == VB_FLOAT64)
        read_stored<parquet::DoubleType>(file, batch, batch.values);
    else
        read_stored<parquet::Int64Type>(file, batch, batch.values);
}

bool read_batch(vb_parquet_file *opened, vb_parquet_batch *batch, vb_error *error)
{
    File &file = *static_cast<File *>(opened);
    return shim::guarded(error, [&] {
        Cursor &cursor = file.cursors.at(file.leaf);
        while (!cursor.column || !cursor.column->HasNext()) {
            if (cursor.next_group == file.reader->metadata()->num_row_groups()) {
                batch->count = 0;
                return;
            }
            cursor.column = nullptr;
            cursor.group = file.reader->RowGroup(cursor.next_group++);
            cursor.column = cursor.group->Column(file.leaf);
        }
        const vb_parquet_leaf &leaf = file.leaves[file.leaf];
        read_values(file, leaf, *batch);
        /* Levels that can only be 0 are not stored. */
        std::fill_n(batch->definitions, leaf.defined ? 0 : batch->count, 0);
        std::fill_n(batch->repetitions, leaf.repeats ? 0 : batch->count, 0);
    });
}

void close_file(vb_parquet_file *file)
{
    delete static_cast<File *>(file);
}

} // namespace

const vb_parquet_library *vb_parquet_library_v1()
{
    static const vb_parquet_library library = {
        open_file,  group_start,    seek,           resume,         read_batch,
        close_file, output::create, output::append, output::finish, output::release};
    return &library;
}
