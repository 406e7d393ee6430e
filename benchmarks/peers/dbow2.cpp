// dbow2 DESCRIPTORS VOCABULARY [train]: times DBoW2, and prints each frame's bag of words.
// DESCRIPTORS holds frames of 1,000 ORB descriptors. VOCABULARY is in ORB-SLAM's text format.
#include <chrono>
#include <cstdio>

#include "DBoW2/FORB.h"
#include "DBoW2/TemplatedVocabulary.h"

static double lap() {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point last;
  const auto before = last;
  return std::chrono::duration<double>((last = Clock::now()) - before).count();
}

int main(int argc, char** argv) {
  std::vector<std::vector<cv::Mat>> frames;
  FILE* source = fopen(argv[1], "rb");
  for (cv::Mat all; fread((all = cv::Mat(1000, 32, CV_8U)).data, 32000, 1, source);) {
    frames.emplace_back(all.rows);
    for (int i = 0; i < all.rows; ++i) frames.back()[i] = all.row(i);
  }
  DBoW2::TemplatedVocabulary<cv::Mat, DBoW2::FORB> words(10, 5);
  lap();
  if (argc > 3) words.create(frames); else words.loadFromTextFile(argv[2]);
  const double ready = lap();
  std::vector<DBoW2::BowVector> bags(frames.size());
  for (size_t i = 0; i < bags.size(); ++i) words.transform(frames[i], bags[i]);
  printf("%g %g\n", ready, lap() / bags.size());
  if (argc > 3) words.saveToTextFile(argv[2]);
  for (size_t i = 0; i < bags.size(); ++i)
    for (const auto& [word, weight] : bags[i]) printf("%zu %u %.9g\n", i, word, weight);
}
