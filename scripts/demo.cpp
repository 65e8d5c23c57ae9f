// What quickstart.sh profiles: it makes up a text and finds its commonest word, over and over, for two seconds.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <map>
#include <random>
#include <string>
#include <vector>

using Words = std::vector<std::string>;

[[gnu::noinline]] Words make_up_words(std::mt19937& random) {
  Words words(50'000);
  for (std::string& word : words) {
    word.resize(3 + random() % 3);
    for (char& letter : word) letter = static_cast<char>('a' + random() % 8);
  }
  return words;
}

[[gnu::noinline]] std::size_t most_repeats_by_map(const Words& words) {
  std::map<std::string, std::size_t> counts;
  std::size_t most = 0;
  for (const std::string& word : words) most = std::max(most, ++counts[word]);
  return most;
}

[[gnu::noinline]] std::size_t most_repeats_by_sorting(Words words) {
  std::sort(words.begin(), words.end());
  std::size_t most = 0;
  std::size_t run = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    run = i > 0 && words[i] == words[i - 1] ? run + 1 : 1;
    most = std::max(most, run);
  }
  return most;
}

int main() {
  std::mt19937 random;
  int texts = 0;
  for (; std::clock() < 2 * CLOCKS_PER_SEC; ++texts) {
    const Words words = make_up_words(random);
    if (most_repeats_by_map(words) != most_repeats_by_sorting(words)) return 1;
  }
  std::printf("demo: counted the words of %d texts, by map and by sorting\n", texts);
}
