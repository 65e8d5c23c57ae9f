// Uses a vector as a queue, so that every job moves all the others.
#include <vector>

#include "rounds.h"

template <class Job>
class Queue {
 public:
  OUT_OF_LINE void rotate() {
    jobs_.push_back(jobs_.front());
    jobs_.erase(jobs_.begin());
  }

 private:
  std::vector<Job> jobs_ = std::vector<Job>(100000);
};

int main() {
  Queue<long> queue;
  while (has_time_left() != 0) {
    for (int job = 0; job < 50; ++job) queue.rotate();
    honest_work(50000);
  }
}
