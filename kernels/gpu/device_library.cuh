// The device code that precedes every generated kernel. NVRTC compiles it for a GPU. The tests
// compile it for the host, where one call runs a whole thread block.
//
// A kernel is therefore written from the point of view of a block. Its threads differ only within
// ForThreads, which is also the only place that may write to memory. What one thread wrote is
// visible to the others after SyncThreads.

using Index = long long;
using Words = const long long*;

#ifdef __CUDACC__
inline Index BlockIndex() { return blockIdx.x; }
inline int BlockThreads() { return blockDim.x; }
inline void SyncThreads() { __syncthreads(); }
template <typename Body>
__forceinline__ void ForThreads(Body body) {
  body(static_cast<int>(threadIdx.x));
}
#endif

constexpr int kMaxThreads = 256;

// Stands for an element of 16 bytes that is only moved.
struct alignas(16) Wide {
  unsigned long long halves[2];
};

template <typename T>
T* Address(Words words, int word) {
  return reinterpret_cast<T*>(words[word]);
}

// `layout` is an offset, and then a stride for each of the sizes.
template <int kRank, typename Position>
Index OffsetOf(Position position, Words sizes, Words layout) {
  Index offset = layout[0];
#pragma unroll
  for (int axis = kRank - 1; axis > 0; --axis) {
    const Position size = static_cast<Position>(sizes[axis]);
    offset += static_cast<Index>(position % size) * layout[1 + axis];
    position /= size;
  }
  return offset + static_cast<Index>(position) * layout[1];
}

inline float Infinity() { return __uint_as_float(0x7f800000U); }

// These two let a NaN through.
template <typename T>
T Larger(T a, T b) {
  return a > b || a != a ? a : b;
}
template <typename T>
T Smaller(T a, T b) {
  return a < b || a != a ? a : b;
}

template <typename T>
T FloorModulo(T a, T b) {
  const T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Binary operations for reductions and scatters. Those with a Start can reduce: given any one of
// the values, it returns a neutral starting value.
struct Sum {
  template <typename T> static T Start(T) { return 0; }
  template <typename T> static T Of(T a, T b) { return a + b; }
};
struct Product {
  template <typename T> static T Start(T) { return 1; }
  template <typename T> static T Of(T a, T b) { return a * b; }
};
struct Largest {
  template <typename T> static T Start(T any) { return any; }
  template <typename T> static T Of(T a, T b) { return Larger(a, b); }
};
struct Smallest {
  template <typename T> static T Start(T any) { return any; }
  template <typename T> static T Of(T a, T b) { return Smaller(a, b); }
};
struct Difference {
  template <typename T> static T Of(T a, T b) { return a - b; }
};
struct Quotient {
  template <typename T> static T Of(T a, T b) { return a / b; }
};
struct Latest {
  template <typename T> static T Of(T, T b) { return b; }
};

// Combines each group's partial results into its first. A group is `lanes` threads that are
// `spacing` apart; both are powers of two.
template <typename Combine, typename T>
void CombineLanes(T* partial, int lanes, int spacing) {
  SyncThreads();
  for (int half = lanes / 2; half > 0; half /= 2) {
    ForThreads([&](int thread) {
      if (((thread / spacing) & (lanes - 1)) < half)
        partial[thread] = Combine::Of(partial[thread], partial[thread + half * spacing]);
    });
    SyncThreads();
  }
}

// Gives every thread the combination of element(0) to element(count - 1).
template <typename Combine, typename T, typename Element>
T ReduceRow(T* partial, Index count, Element element) {
  ForThreads([&](int thread) {
    const T first = element(thread < count ? thread : 0);
    T total = thread < count ? first : Combine::Start(first);
    for (Index i = thread + BlockThreads(); i < count; i += BlockThreads())
      total = Combine::Of(total, element(i));
    partial[thread] = total;
  });
  CombineLanes<Combine>(partial, BlockThreads(), 1);
  const T result = partial[0];
  SyncThreads();
  return result;
}

// From [outer, length, inner] to [outer, chunks, inner]. No chunk is empty. Neighbouring threads
// read neighbouring elements, which belong to one result only if inner is 1.
template <typename Combine, typename T>
void Reduce(Words words) {
  const T* input = Address<T>(words, 0);
  T* output = Address<T>(words, 1);
  const Index results = words[2], length = words[3], inner = words[4];
  const Index chunks = words[5], chunk_length = words[6], divisor = words[8];
  const int lanes = static_cast<int>(words[7]);
  const int width = kMaxThreads / lanes;
  const int spacing = inner == 1 ? 1 : width;
  const auto lane_of = [&](int thread) { return (thread / spacing) & (lanes - 1); };
  const auto result_of = [&](int thread) {
    return BlockIndex() * width + (inner == 1 ? thread / lanes : thread % width);
  };

  __shared__ T partial[kMaxThreads];
  ForThreads([&](int thread) {
    const Index result = Smaller(result_of(thread), results - 1);
    const Index begin = result / inner % chunks * chunk_length;
    const Index end = Smaller(begin + chunk_length, length);
    const T* values = input + result / inner / chunks * length * inner + result % inner;
    T total = Combine::Start(values[begin * inner]);
    for (Index i = begin + lane_of(thread); i < end; i += lanes)
      total = Combine::Of(total, values[i * inner]);
    partial[thread] = total;
  });
  CombineLanes<Combine>(partial, lanes, spacing);
  ForThreads([&](int thread) {
    if (lane_of(thread) != 0 || result_of(thread) >= results) return;
    const T total = partial[thread];
    output[result_of(thread)] = divisor == 1 ? total : total / static_cast<T>(divisor);
  });
}

// Transposes matrices through shared memory, one tile for each block, so that both the reads and
// the writes are coalesced.
template <typename T, int kBatchRank>
void Transpose(Words words) {
  constexpr int kSide = 32;
  const Index rows = words[2], columns = words[3];
  const Index row_stride = words[4], column_stride = words[5];
  const Words sizes = words + 6;
  const Index tile_columns = (columns + kSide - 1) / kSide;
  const Index tiles = (rows + kSide - 1) / kSide * tile_columns;
  const Index matrix = BlockIndex() / tiles;
  const Index top = BlockIndex() % tiles / tile_columns * kSide;
  const Index left = BlockIndex() % tile_columns * kSide;
  const T* from = Address<T>(words, 0) + OffsetOf<kBatchRank>(matrix, sizes, sizes + kBatchRank);
  T* to = Address<T>(words, 1) + OffsetOf<kBatchRank>(matrix, sizes, sizes + 2 * kBatchRank + 1);

  // The spare column puts a column's elements in different banks.
  __shared__ T tile[kSide][kSide + 1];
  ForThreads([&](int thread) {
    const int x = thread % kSide;
    for (int y = thread / kSide; y < kSide; y += kMaxThreads / kSide) {
      if (top + y < rows && left + x < columns) tile[y][x] = from[(top + y) * row_stride + left + x];
    }
  });
  SyncThreads();
  ForThreads([&](int thread) {
    const int y = thread % kSide;
    for (int x = thread / kSide; x < kSide; x += kMaxThreads / kSide) {
      if (top + y < rows && left + x < columns) to[(left + x) * column_stride + top + y] = tile[y][x];
    }
  });
}

// Calls body(i) for each i below `count`, one for each thread of the grid.
template <typename Body>
void ForEach(Index count, Body body) {
  ForThreads([&](int thread) {
    const Index i = BlockIndex() * kMaxThreads + thread;
    if (i < count) body(i);
  });
}

// Gathers from [batches, outer, limit, inner] by indices [batches, picks], to give [batches, outer,
// picks, inner].
template <typename T>
void Gather(Words words) {
  const Index outer = words[4], limit = words[5], inner = words[6], picks = words[7];
  ForEach(words[3], [&](Index i) {
    const Index table = i / inner / picks;
    const Index row = Address<Index>(words, 1)[table / outer * picks + i / inner % picks];
    Address<T>(words, 2)[i] = Address<T>(words, 0)[(table * limit + row) * inner + i % inner];
  });
}

// Combines rows of updates into rows of a table. One thread applies all the updates of an element,
// in order, so there are no atomics and the result is always the same. The schedule lists the
// table's rows, where each one's updates start in the last part, and the updates' rows.
template <typename Combine, typename T>
void Scatter(Words words) {
  const Index targets = words[3], inner = words[4];
  // Zero where one scalar updates everything.
  const Index step = words[5];
  const Index* rows = Address<Index>(words, 2);
  const Index* starts = rows + targets;
  const Index* sources = starts + targets + 1;
  ForEach(targets * inner, [&](Index i) {
    const Index target = i / inner, column = i % inner;
    T& element = Address<T>(words, 0)[rows[target] * inner + column];
    T value = element;
    for (Index k = starts[target]; k < starts[target + 1]; ++k)
      value = Combine::Of(value, Address<T>(words, 1)[(sources[k] * inner + column) * step]);
    element = value;
  });
}

// Block `number` of Philox4x32-10, from a key and the two halves of a counter.
struct RandomBlock {
  RandomBlock(const unsigned long long* generator, unsigned long long number) {
    const unsigned long long low = generator[1] + number;
    const unsigned long long high = generator[2] + (low < number ? 1 : 0);
    unsigned key[2] = {static_cast<unsigned>(generator[0]),
                       static_cast<unsigned>(generator[0] >> 32)};
    words[0] = static_cast<unsigned>(low);
    words[1] = static_cast<unsigned>(low >> 32);
    words[2] = static_cast<unsigned>(high);
    words[3] = static_cast<unsigned>(high >> 32);
    for (int round = 0; round < 10; ++round) {
      const unsigned long long first = 0xD2511F53ULL * words[0];
      const unsigned long long second = 0xCD9E8D57ULL * words[2];
      words[0] = static_cast<unsigned>(second >> 32) ^ words[1] ^ key[0];
      words[1] = static_cast<unsigned>(second);
      words[2] = static_cast<unsigned>(first >> 32) ^ words[3] ^ key[1];
      words[3] = static_cast<unsigned>(first);
      key[0] += 0x9E3779B9U;
      key[1] += 0xBB67AE85U;
    }
  }

  // A uniform sample in [0, 1). A block has four floats or two doubles.
  template <typename T>
  T Uniform(int sample) const {
    if constexpr (sizeof(T) == 4) {
      return __uint_as_float(0x3f800000U | (words[sample] & 0x7fffffU)) - 1;
    } else {
      const long long high = 0x3ff00000U | (words[2 * sample] & 0xfffffU);
      return __longlong_as_double(high << 32 | words[2 * sample + 1]) - 1;
    }
  }

  // A normal sample, by the Box-Muller transform of a pair of uniform ones.
  template <typename T>
  T Normal(int sample) const {
    const T radius = sqrt(-2 * log(Larger(Uniform<T>(sample & ~1), static_cast<T>(1e-7))));
    const T angle = static_cast<T>(6.283185307179586 * Uniform<T>(sample | 1));
    return (sample % 2 == 0 ? sin(angle) : cos(angle)) * radius;
  }

  unsigned words[4];
};

enum class Distribution { kUniform, kNormal, kTruncatedNormal };

// Each thread makes the samples that one block of the stream has room for.
template <Distribution kDistribution, typename T>
void Draw(Words words) {
  constexpr int kGroup = 16 / sizeof(T);
  // Rejection uses an unknown number of blocks, so those groups start far apart.
  constexpr Index kSpacing = kDistribution == Distribution::kTruncatedNormal ? 64 * kGroup : 1;
  const Index count = words[2];
  ForEach((count + kGroup - 1) / kGroup, [&](Index group) {
    Index next = group * kGroup;
    const Index end = Smaller(next + kGroup, count);
    for (Index number = group * kSpacing; next < end; ++number) {
      const RandomBlock block(Address<unsigned long long>(words, 0), number);
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        const T sample =
            kDistribution == Distribution::kUniform ? block.Uniform<T>(i) : block.Normal<T>(i);
        const bool is_rejected = kSpacing > 1 && !(fabs(sample) < 2);
        if (next < end && !is_rejected) Address<T>(words, 1)[next++] = sample;
      }
    }
  });
}
