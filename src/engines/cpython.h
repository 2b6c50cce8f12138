/* The part of CPython's stable ABI that the python engine calls. The symbols are weak: they resolve
 * when an interpreter loads libvecbench, so one build serves every Python and needs none. */
#ifndef VB_ENGINES_CPYTHON_H
#define VB_ENGINES_CPYTHON_H

#include <sys/types.h>

typedef struct PyObject PyObject;
typedef struct PyThreadState PyThreadState;

typedef struct {
    void *buf;
    PyObject *obj;
    ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

enum {
    PyBUF_FORMAT = 0x04,
    PyBUF_C_CONTIGUOUS = 0x38
};

#define VB_FROM_HOST __attribute__((weak, visibility("default")))

VB_FROM_HOST int PyGILState_Ensure(void);
VB_FROM_HOST void PyGILState_Release(int state);
VB_FROM_HOST PyThreadState *PyEval_SaveThread(void);
VB_FROM_HOST void PyEval_RestoreThread(PyThreadState *thread);

VB_FROM_HOST PyObject *PyImport_AddModule(const char *name);
VB_FROM_HOST PyObject *PyObject_CallMethod(PyObject *object, const char *name, const char *format,
                                           ...);
VB_FROM_HOST PyObject *PyObject_CallFunctionObjArgs(PyObject *callable, ...);
VB_FROM_HOST void Py_DecRef(PyObject *object); /* accepts NULL */

VB_FROM_HOST PyObject *PyObject_GetIter(PyObject *object);
VB_FROM_HOST PyObject *PyIter_Next(PyObject *iterator);
VB_FROM_HOST int PyObject_CheckBuffer(PyObject *object);
VB_FROM_HOST int PyObject_GetBuffer(PyObject *object, Py_buffer *view, int flags);
VB_FROM_HOST void PyBuffer_Release(Py_buffer *view);

VB_FROM_HOST PyObject *PyLong_FromSize_t(size_t value);
VB_FROM_HOST long long PyLong_AsLongLong(PyObject *object);
VB_FROM_HOST int PyArg_ParseTuple(PyObject *tuple, const char *format, ...);

VB_FROM_HOST PyObject *PyErr_Occurred(void);
VB_FROM_HOST void PyErr_Clear(void);
VB_FROM_HOST void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
VB_FROM_HOST void PyErr_NormalizeException(PyObject **type, PyObject **value, PyObject **traceback);
VB_FROM_HOST int PyException_SetTraceback(PyObject *exception, PyObject *traceback);

#endif
