// Built twice, with two values of FRAME_SIZE that give code of the same length.
void call_back(void (*callback)(void)) {
  volatile char frame[FRAME_SIZE];
  frame[0] = 1;
  callback();
  frame[0] = (char)(frame[0] + 1);
}
