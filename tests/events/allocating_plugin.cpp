#include <cstdlib>

extern "C" void plugin_allocates(std::size_t size) {
  void* block = std::malloc(size);
  asm volatile("" : : "g"(block) : "memory");
  std::free(block);
}
