// Prints "ready" and waits. It is built in ways that cannot load the agent.
#include <unistd.h>

int main(void) { return write(STDOUT_FILENO, "ready\n", 6) < 0 || pause() < 0; }
