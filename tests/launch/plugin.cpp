// The library that subject.cpp loads late.
#include "tests/targets/work.h"

extern "C" [[gnu::noipa]] void plugin_work() { work(100'000); }
