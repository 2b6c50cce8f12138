/* The `python` engine. Its measuring process is the user's interpreter, running _host.py. Setting
 * up is left to python/vecbench/_engine.py; a single query is called from here, with nothing
 * between. */
#include "engines/python.h"

#include <string.h>

#include "base/error.h"
#include "engines/cpython.h"
#include "engines/registry.h"
#include "results/record.h"

struct params {
    const char *class_name, *interpreter, *query_args;
};

static const struct vb_option options[] = {
    {.name = "class",
     .type = VB_OPTION_TEXT,
     .flags = VB_OPTION_REQUIRED,
     .offset = offsetof(struct params, class_name),
     .help = "faiss, usearch, scann, rabitqlib, MODULE:CLASS or FILE.py:CLASS"},
    {.name = "interpreter",
     .type = VB_OPTION_TEXT,
     .offset = offsetof(struct params, interpreter),
     .fallback = "python3",
     .help = "the Python that has NumPy and the class's library"},
    {.name = "query_args",
     .type = VB_OPTION_TEXT,
     .flags = VB_OPTION_SEARCH_TIME,
     .offset = offsetof(struct params, query_args),
     .help = "positional arguments for set_query_arguments, divided by commas"},
    {0},
};

/* An index is a vecbench._engine.Engine. */
struct client {
    PyObject *engine;
    int outer_state;
    PyThreadState *thread;
    PyObject *held; /* owns `query` and `vector` */
    PyObject *query, *vector, *k_object;
    void *vector_data;
    size_t k;
};

static void release_object(PyObject **object)
{
    Py_DecRef(*object);
}

static void release_lock(const int *state)
{
    PyGILState_Release(*state);
}

#define AUTO_OBJECT __attribute__((cleanup(release_object))) PyObject
#define HOLD_LOCK \
    __attribute__((cleanup(release_lock), unused)) const int lock_state = PyGILState_Ensure()

/* Turns the pending exception into `error`, and is false. */
static bool explain(struct vb_error *error)
{
    AUTO_OBJECT *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback)
        PyException_SetTraceback(value, traceback);
    AUTO_OBJECT *told =
        PyObject_CallMethod(PyImport_AddModule("__main__"), "explain", "(O)", value);
    int kind = VB_ERROR_FAILED;
    const char *message = "an exception that cannot be printed";
    if (!told || !PyArg_ParseTuple(told, "iy", &kind, &message))
        PyErr_Clear();
    vb_error_set(error, kind, "%s", message);
    return false;
}

static bool succeeded(PyObject *result, struct vb_error *error)
{
    bool ok = result || explain(error);
    Py_DecRef(result);
    return ok;
}

static char *settings_as_json(const struct vb_engine_params *params)
{
    json_auto_t *settings = json_object();
    for (size_t i = 0; i < params->extra_count; i++)
        json_object_set_new(
            settings, params->extra[i].name,
            json_pack("[ob]", vb_json_text(params->extra[i].value), params->extra[i].search_time));
    return json_dumps(settings, 0);
}

void *vb_python_create(const char *class_name, const struct vb_engine_setup *setup,
                       const struct vb_engine_params *params, struct vb_error *error)
{
    if (!PyGILState_Ensure) {
        (void)VB_UNSUPPORTED(error, "this process is not CPython 3.10 or later");
        return NULL;
    }
    HOLD_LOCK;
    g_autofree char *settings = settings_as_json(params);
    PyObject *object = PyObject_CallMethod(PyImport_AddModule("__main__"), "create", "sssnIIK",
                                           class_name, settings, vb_metric_name(setup->metric),
                                           (ssize_t)setup->dim, setup->build_threads,
                                           setup->engine_threads, (unsigned long long)setup->seed);
    if (!object)
        explain(error);
    return object;
}

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error)
{
    const struct params *values = params->values;
    return vb_python_create(values->class_name, setup, params, error);
}

bool vb_python_build(void *index, const struct vb_matrix *base, struct vb_error *error)
{
    HOLD_LOCK;
    return succeeded(
        PyObject_CallMethod(index, "build", "nn", (ssize_t)base->data, (ssize_t)base->rows), error);
}

bool vb_python_insert(void *index, const struct vb_matrix *rows, struct vb_error *error)
{
    HOLD_LOCK;
    return succeeded(
        PyObject_CallMethod(index, "insert", "nn", (ssize_t)rows->data, (ssize_t)rows->rows),
        error);
}

bool vb_python_remove(void *index, const int64_t *ids, size_t count, struct vb_error *error)
{
    HOLD_LOCK;
    return succeeded(PyObject_CallMethod(index, "remove", "nn", (ssize_t)ids, (ssize_t)count),
                     error);
}

bool vb_python_reopen(void *index, struct vb_error *error)
{
    HOLD_LOCK;
    return succeeded(PyObject_CallMethod(index, "reopen", NULL), error);
}

static bool tune(void *index, const struct vb_engine_params *params, struct vb_error *error)
{
    HOLD_LOCK;
    const struct params *values = params->values;
    g_autofree char *settings = settings_as_json(params);
    return succeeded(PyObject_CallMethod(index, "tune", "zs", values->query_args, settings), error);
}

/* The thread keeps its Python state between calls, so that each only takes and drops the lock. */
void *vb_python_open_client(void *index, struct vb_error *error)
{
    struct client client = {.engine = index, .outer_state = PyGILState_Ensure()};
    ssize_t address;
    client.held = PyObject_CallMethod(index, "open_client", NULL);
    if (!client.held ||
        !PyArg_ParseTuple(client.held, "OOn", &client.query, &client.vector, &address)) {
        explain(error);
        Py_DecRef(client.held);
        PyGILState_Release(client.outer_state);
        return NULL;
    }
    client.vector_data = (void *)address;
    client.thread = PyEval_SaveThread();
    return g_memdup2(&client, sizeof client);
}

void vb_python_close_client(void *state)
{
    g_autofree struct client *client = state;
    PyEval_RestoreThread(client->thread);
    Py_DecRef(client->held);
    Py_DecRef(client->k_object);
    PyGILState_Release(client->outer_state);
}

/* Copies from a dense array of 32- or 64-bit integers with `rows` rows. False for anything else. */
static bool copy_array(PyObject *answer, size_t rows, size_t k, int64_t *ids)
{
    Py_buffer view;
    if (!PyObject_CheckBuffer(answer))
        return false;
    if (PyObject_GetBuffer(answer, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
        PyErr_Clear();
        return false;
    }
    bool fits = strchr("iIlLqQ", view.format[0]) &&
                (view.ndim == 2 ? (size_t)view.shape[0] == rows : view.ndim == 1 && rows == 1);
    size_t width = fits ? (size_t)view.shape[view.ndim - 1] : 0;
    for (size_t row = 0; fits && row < rows; row++)
        for (size_t i = 0; i < MIN(k, width); i++)
            ids[row * k + i] = view.itemsize == 8 ? ((const int64_t *)view.buf)[row * width + i]
                                                  : ((const int32_t *)view.buf)[row * width + i];
    PyBuffer_Release(&view);
    return fits;
}

/* Takes the first k ids of any iterable. */
static bool copy_ids(PyObject *answer, size_t k, int64_t *ids, struct vb_error *error)
{
    if (copy_array(answer, 1, k, ids))
        return true;
    AUTO_OBJECT *iterator = PyObject_GetIter(answer);
    for (size_t i = 0; iterator && i < k; i++) {
        AUTO_OBJECT *id = PyIter_Next(iterator);
        if (!id || ((ids[i] = PyLong_AsLongLong(id)) == -1 && PyErr_Occurred()))
            break;
    }
    if (!PyErr_Occurred())
        return true;
    explain(error);
    vb_error_prefix(error, "an answer must be a sequence of whole numbers");
    return false;
}

static bool search_one(struct client *client, const struct vb_search *search,
                       struct vb_error *error)
{
    if (client->k != search->k) {
        Py_DecRef(client->k_object);
        client->k_object = PyLong_FromSize_t(client->k = search->k);
    }
    memcpy(client->vector_data, search->queries->data, search->queries->dim * sizeof(float));
    AUTO_OBJECT *answer =
        PyObject_CallFunctionObjArgs(client->query, client->vector, client->k_object, NULL);
    return answer ? copy_ids(answer, search->k, search->ids, error) : explain(error);
}

static bool search_batch(struct client *client, const struct vb_search *search,
                         struct vb_error *error)
{
    size_t rows = search->queries->rows, k = search->k;
    AUTO_OBJECT *answers =
        PyObject_CallMethod(client->engine, "search_batch", "nnn", (ssize_t)search->queries->data,
                            (ssize_t)rows, (ssize_t)k);
    if (answers && copy_array(answers, rows, k, search->ids))
        return true;
    AUTO_OBJECT *iterator = answers ? PyObject_GetIter(answers) : NULL;
    for (size_t row = 0; row < rows; row++) {
        AUTO_OBJECT *answer = iterator ? PyIter_Next(iterator) : NULL;
        if (!answer)
            return PyErr_Occurred() ? explain(error)
                                    : VB_FAIL(error, "%zu answers to %zu queries", row, rows);
        if (!copy_ids(answer, k, search->ids + row * k, error))
            return false;
    }
    return true;
}

bool vb_python_search(void *state, const struct vb_search *search, struct vb_error *error)
{
    struct client *client = state;
    memset(search->ids, 0xff, search->queries->rows * search->k * sizeof *search->ids); /* -1 */
    PyEval_RestoreThread(client->thread);
    bool ok = search->queries->rows == 1 ? search_one(client, search, error)
                                         : search_batch(client, search, error);
    client->thread = PyEval_SaveThread();
    return ok;
}

void vb_python_describe(void *index, struct vb_index_facts *facts)
{
    HOLD_LOCK;
    AUTO_OBJECT *told = PyObject_CallMethod(index, "describe", NULL); /* which keeps its strings */
    int exact = 0;
    unsigned long long bytes = 0, effort_max = 0;
    if (!told || !PyArg_ParseTuple(told, "pKzzzzKzz", &exact, &bytes, &facts->scanned,
                                   &facts->version, &facts->instructions, &facts->effort,
                                   &effort_max, &facts->backend, &facts->device))
        PyErr_Clear();
    facts->exact = exact;
    facts->bytes = bytes;
    facts->effort_max = effort_max;
}

void vb_python_destroy(void *index)
{
    HOLD_LOCK;
    succeeded(PyObject_CallMethod(index, "close", NULL), &(struct vb_error){0});
    Py_DecRef(index);
}

char *vb_python_folder(void)
{
    g_autofree char *folder = vb_plugin_folder();
    return g_build_filename(folder, "python", NULL);
}

void vb_python_host(const char *interpreter, const char **words)
{
    g_autofree char *folder = vb_python_folder();
    g_autofree char *script = g_build_filename(folder, "vecbench/_host.py", NULL);
    words[0] = g_intern_string(interpreter);
    words[1] = g_intern_string(script);
}

static bool host(const struct vb_engine_params *params, const char **words, struct vb_error *error)
{
    const struct params *values = params->values;
    g_autofree char *interpreter = g_find_program_in_path(values->interpreter);
    if (!interpreter)
        return VB_UNSUPPORTED(error, "python: the interpreter '%s' is not a program here",
                              values->interpreter);
    vb_python_host(interpreter, words);
    return true;
}

const struct vb_engine vb_engine_python = {
    VB_PYTHON_ENGINE,
    .flags = VB_ENGINE_ANY_SETTING,
    .name = "python",
    .summary = "any Python class with ann-benchmarks' interface",
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE | 1 << VB_L1,
    .options = options,
    .params_size = sizeof(struct params),
    .create = create,
    .tune = tune,
    .host = host,
};
