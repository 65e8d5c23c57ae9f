// A program that embeds Python, which calls back into it.
#include <Python.h>
#include <time.h>

__attribute__((noipa)) PyObject* host_work(PyObject* module, PyObject* nothing) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
    for (volatile int i = 0; i < 100000; ++i) {
    }
  }
  // A test of a type, which in a program makes the loader move that type out of libpython.
  return PyBool_FromLong(PyCode_Check(module) || PyUnicode_CheckExact(module) || PyBytes_CheckExact(module));
}

__attribute__((noipa)) int host_run(void) {
  static PyMethodDef method = {"work", host_work, METH_NOARGS};
  PyObject* module = PyImport_AddModule("__main__");
  PyModule_AddObject(module, "work", PyCFunction_New(&method, module));
  return PyRun_SimpleString("def script(): work()\nscript()") != 0;
}

int main(void) {
  Py_InitializeEx(0);
  return host_run() + Py_FinalizeEx();
}
