// A function that `requests plugin` loads while it runs.
extern "C" void plugin_request(void (*work)(int), int number) {
  work(number);
  asm volatile("");  // No tail call.
}
