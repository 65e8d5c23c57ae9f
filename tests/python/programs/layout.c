// Prints the fields of `runtimes::python::Layout`, in order, as one version's headers have them. -1 is for none.
#define Py_BUILD_CORE 1
// clang-format off
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
// clang-format on
#include <stddef.h>

#define SHOW(name, value) printf("%s %ld\n", #name, (long)(value))
#define AT(name, type, field) SHOW(name, offsetof(type, field))
#define NONE(name) SHOW(name, -1)

static int kind_shift(void) {
  PyASCIIObject text = {0};
  unsigned bits = 0;
  text.state.kind = 1;
  memcpy(&bits, &text.state, sizeof bits);
  return __builtin_ctz(bits);
}

static void objects(void) {
  AT(object_type, PyObject, ob_type);
  SHOW(object_size, sizeof(PyObject));
  SHOW(string_kind_shift, kind_shift());
  SHOW(string_ascii_text, sizeof(PyASCIIObject));
  SHOW(string_other_text, sizeof(PyCompactUnicodeObject));
  AT(type_dict_offset, PyTypeObject, tp_dictoffset);
  AT(type_cached_keys, PyHeapTypeObject, ht_cached_keys);
}

static void interpreters(void) {
  AT(runtime_finalizing, _PyRuntimeState, _finalizing);
  AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
#if PY_MINOR_VERSION <= 11
  AT(runtime_gil, _PyRuntimeState, ceval.gil);
  NONE(interpreter_gil);
  AT(interpreter_modules, PyInterpreterState, modules);
#else
  NONE(runtime_gil);
  AT(interpreter_gil, PyInterpreterState, ceval.gil);
  AT(interpreter_modules, PyInterpreterState, imports.modules);
#endif
  AT(interpreter_next, PyInterpreterState, next);
#if PY_MINOR_VERSION <= 10
  AT(interpreter_threads, PyInterpreterState, tstate_head);
#else
  AT(interpreter_threads, PyInterpreterState, threads.head);
#endif
  AT(gil_holder, struct _gil_runtime_state, last_holder);
  AT(gil_locked, struct _gil_runtime_state, locked);
  SHOW(gil_size, sizeof(struct _gil_runtime_state));
}

static void threads(void) {
  AT(thread_next, PyThreadState, next);
  AT(thread_interpreter, PyThreadState, interp);
  AT(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
  AT(thread_frame, PyThreadState, frame);
#elif PY_MINOR_VERSION <= 12
  AT(thread_frame, PyThreadState, cframe);
#else
  AT(thread_frame, PyThreadState, current_frame);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
  AT(cframe_frame, _PyCFrame, current_frame);
  AT(cframe_previous, _PyCFrame, previous);
#else
  NONE(cframe_frame);
  NONE(cframe_previous);
#endif
}

static void frames(void) {
#if PY_MINOR_VERSION <= 10
  AT(frame_previous, PyFrameObject, f_back);
  AT(frame_code, PyFrameObject, f_code);
  AT(frame_instruction, PyFrameObject, f_lasti);
#elif PY_MINOR_VERSION <= 12
  AT(frame_previous, _PyInterpreterFrame, previous);
  AT(frame_code, _PyInterpreterFrame, f_code);
  AT(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
  AT(frame_previous, _PyInterpreterFrame, previous);
  AT(frame_code, _PyInterpreterFrame, f_executable);
  AT(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION <= 11
  NONE(frame_owner);
#else
  AT(frame_owner, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
  AT(frame_copy, _PyInterpreterFrame, tlbc_index);
  AT(code_copies, PyCodeObject, co_tlbc);
#else
  NONE(frame_copy);
  NONE(code_copies);
#endif
}

static void code(void) {
  AT(code_file, PyCodeObject, co_filename);
  AT(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
  AT(code_lines, PyCodeObject, co_lnotab);
#else
  AT(code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
  AT(code_name, PyCodeObject, co_name);
  NONE(code_instructions);
#else
  AT(code_name, PyCodeObject, co_qualname);
  AT(code_instructions, PyCodeObject, co_code_adaptive);
#endif
}

// What the readers take for granted in every version.
#define FOLLOWS_HEADER(type, field, words) _Static_assert(offsetof(type, field) == sizeof(PyObject) + 8 * (words), "")
FOLLOWS_HEADER(PyVarObject, ob_size, 0);
FOLLOWS_HEADER(PyASCIIObject, length, 0);
FOLLOWS_HEADER(PyASCIIObject, state, 2);
FOLLOWS_HEADER(PyBytesObject, ob_sval, 2);
FOLLOWS_HEADER(PyTypeObject, tp_name, 1);
FOLLOWS_HEADER(PyTypeObject, tp_basicsize, 2);
FOLLOWS_HEADER(PyTypeObject, tp_flags, 19);
FOLLOWS_HEADER(PyDictObject, ma_keys, 2);
FOLLOWS_HEADER(PyDictObject, ma_values, 3);
#if PY_MINOR_VERSION >= 11
_Static_assert(offsetof(PyDictKeysObject, dk_log2_index_bytes) == 9 && offsetof(PyDictKeysObject, dk_kind) == 10, "");
_Static_assert(offsetof(PyDictKeysObject, dk_nentries) == 24 && offsetof(PyDictKeysObject, dk_indices) == 32, "");
_Static_assert(offsetof(PyDictValues, values) == (PY_MINOR_VERSION >= 13 ? 8 : 0), "");
#endif
#if PY_MINOR_VERSION >= 14
_Static_assert(FRAME_OWNED_BY_INTERPRETER == 3, "");
#elif PY_MINOR_VERSION >= 12
_Static_assert(FRAME_OWNED_BY_CSTACK == 3, "");
#endif
#ifdef Py_GIL_DISABLED
_Static_assert(offsetof(PyObject, ob_ref_local) == 12 && offsetof(PyObject, ob_ref_shared) == 16, "");
#endif

int main(void) {
  objects();
  interpreters();
  threads();
  frames();
  code();
}
