// A program that no loader can bring the agent into. It prints its environment's size and its user.
#include <stdio.h>
#include <unistd.h>

int main(int count, char** arguments) {
  int variables = 0;
  for (char** entry = arguments + count + 1; *entry != NULL; ++entry) ++variables;
  printf("%d variables, user %u\n", variables, geteuid());
  return 3;
}
