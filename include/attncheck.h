/* The interface between attncheck and an attention kernel. docs/your-kernel.md explains it.
 *
 * A subject is a shared library, linked with `-cudart shared`, that defines attncheck_declare and
 * attncheck_forward. The other functions are optional.
 *
 * Both structs start with their size and only ever grow at the end. In a declaration, zero is
 * the narrow choice, so a library that leaves a field out is never asked for more. Only the limits
 * at its end are the other way round: there, zero is no limit. */
#ifndef ATTNCHECK_H
#define ATTNCHECK_H

#include <stddef.h>
#include <stdint.h>

/* A declaration leaves out the fields that it does not need, and CUTLASS makes that an error. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#ifdef __cplusplus
extern "C" {
#endif

/* This is C. NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming) */

#define ATTNCHECK_EXPORT __attribute__((visibility("default")))
#define ATTNCHECK_MAX_HEAD_SIZES 32
#define ATTNCHECK_MAX_LISTED 16

/* Types of Q, K, V, O, a bias and the gradients. LSE is always float32. An FP8 type has no backward
 * pass, and with FP8 in Q, O and a bias are bf16. */
enum {
  ATTNCHECK_FP16 = 1,
  ATTNCHECK_BF16 = 2,
  ATTNCHECK_FP32 = 4,
  ATTNCHECK_E4M3 = 8,
  ATTNCHECK_E5M2 = 16
};

enum {
  ATTNCHECK_BSHD = 1,   /* packed (batch, sequence, head, channel) */
  ATTNCHECK_BHSD = 2,   /* packed (batch, head, sequence, channel) */
  ATTNCHECK_STRIDED = 4 /* any that keep rows 16-byte aligned, 0 too; implies the other two */
};

/* The diagonal of query i is i + keys - queries, or i under a top-left mask. */
enum {
  ATTNCHECK_NO_MASK = 1,
  ATTNCHECK_CAUSAL_BOTTOM_RIGHT = 2, /* key j is visible if j <= diagonal */
  ATTNCHECK_CAUSAL_TOP_LEFT = 4      /* likewise */
};

enum {
  ATTNCHECK_LSE = 1,                 /* the forward pass writes LSE */
  ATTNCHECK_BACKWARD = 2,            /* attncheck_backward is defined */
  ATTNCHECK_UNEQUAL_LENGTHS = 4,     /* queries may differ from keys */
  ATTNCHECK_GROUPED_HEADS = 8,       /* query head h may read KV head h / (heads / kv_heads) */
  ATTNCHECK_ANY_SCALE = 16,          /* the call's scale is used, and not a fixed one */
  ATTNCHECK_WINDOW = 32,             /* window_left and window_right */
  ATTNCHECK_SOFTCAP = 64,            /* softcap */
  ATTNCHECK_ALIBI = 128,             /* alibi_slopes */
  ATTNCHECK_VARLEN = 256,            /* cu_seqlens_q and cu_seqlens_k */
  ATTNCHECK_SPLITS = 512,            /* splits */
  ATTNCHECK_DETERMINISTIC = 1024,    /* deterministic */
  ATTNCHECK_CHUNKS = 1 << 11,        /* chunk */
  ATTNCHECK_BOOLEAN_MASK = 1 << 12,  /* attn_mask */
  ATTNCHECK_BIAS = 1 << 13,          /* bias */
  ATTNCHECK_BIAS_GRADIENT = 1 << 14, /* the backward pass writes dbias */
  ATTNCHECK_SINKS = 1 << 15,         /* sinks */
  ATTNCHECK_SINK_GRADIENT = 1 << 16, /* the backward pass writes dsinks */
  ATTNCHECK_DROPOUT = 1 << 17,       /* dropout_p and dropout_seed */
  ATTNCHECK_DESCALES = 1 << 18,      /* q_descale, k_descale and v_descale */
  ATTNCHECK_USED_LENGTHS = 1 << 19,  /* seqused_k; implies UNEQUAL_LENGTHS */
  /* Each of these four implies ATTNCHECK_USED_LENGTHS, and comes with no backward pass. */
  ATTNCHECK_PAGED = 1 << 20,        /* block_table */
  ATTNCHECK_LEFT_PADDING = 1 << 21, /* cache_leftpad */
  ATTNCHECK_CACHE_SLOTS = 1 << 22,  /* cache_batch_idx */
  ATTNCHECK_APPEND = 1 << 23,       /* k_new and v_new */
  /* The kernel does not attend: it merges o_parts and lse_parts. It may have ATTNCHECK_LSE too. */
  ATTNCHECK_MERGE = 1 << 24
};

enum {
  ATTNCHECK_ZEROED_OUTPUTS = 1, /* outputs must be zero on entry */
  ATTNCHECK_LSE_BASE_2 = 2,     /* LSE is a base-2 logarithm */
  /* Under a causal mask with no window, ALiBi is added as slope * j, so that LSE is larger by
   * slope * diagonal. */
  ATTNCHECK_ALIBI_BY_KEY = 4,
  /* Memory around the inputs may be read and given a weight of 0, so it must be there and finite.
   * Otherwise it holds NaN or huge values. */
  ATTNCHECK_READS_PADDING = 8,
  /* Rows of a packed batch after its last sequence get zeros. Otherwise they are not judged. */
  ATTNCHECK_CLEARS_SPARE_ROWS = 16,
  /* Unused rows, pages and slots of K and V must be finite. Otherwise they hold NaN or huge values.
   */
  ATTNCHECK_FINITE_CACHE = 32,
  /* Only the keys that lie before every query's window must be finite. */
  ATTNCHECK_FINITE_BEFORE_WINDOW = 64
};

/* LSE of a row that sees no key. */
enum { ATTNCHECK_EMPTY_MINUS_INF = 0, ATTNCHECK_EMPTY_PLUS_INF = 1, ATTNCHECK_EMPTY_ZERO = 2 };

/* Preconditions. Each of those on windows implies ATTNCHECK_WINDOW. */
enum {
  ATTNCHECK_QUERIES_AT_MOST_KEYS = 1,     /* in each sequence; implies ATTNCHECK_UNEQUAL_LENGTHS */
  ATTNCHECK_NO_EMPTY_ROWS = 2,            /* every query sees a key */
  ATTNCHECK_CAUSAL_WINDOWS = 4,           /* a window comes only with a causal mask */
  ATTNCHECK_LEFT_WINDOWS = 8,             /* window_right is always -1 */
  ATTNCHECK_SYMMETRIC_WINDOWS = 16,       /* window_left equals window_right */
  ATTNCHECK_ALWAYS_PAGED = 32,            /* implies ATTNCHECK_PAGED */
  ATTNCHECK_ALWAYS_KV_DTYPES = 64,        /* K and V always have one of kv_dtypes */
  ATTNCHECK_ALWAYS_FP8_CACHE = 64,        /* the same */
  ATTNCHECK_SCALAR_DESCALES = 128,        /* a descale is the same for all sequences and heads */
  ATTNCHECK_V_IN_K = 256,                 /* V is the first value_size channels of K */
  ATTNCHECK_DROPOUT_WITHOUT_SOFTCAP = 512 /* the two never come together */
};

/* What a kernel takes. Cases are made to fit it. */
typedef struct attncheck_declaration {
  size_t size; /* sizeof(attncheck_declaration) */
  const char* name;
  uint32_t dtypes;                              /* one or more, joined with | */
  int32_t head_sizes[ATTNCHECK_MAX_HEAD_SIZES]; /* the first 0 ends the list */
  uint32_t layouts;                             /* one or more */
  uint32_t masks;                               /* one or more */
  uint32_t features;                            /* any */
  uint32_t conventions;                         /* any */
  int32_t empty_row_lse;
  int32_t query_multiple; /* lengths are multiples of these; 0 means 1 */
  int32_t key_multiple;
  float fixed_scale; /* without ATTNCHECK_ANY_SCALE; 0 means head_size^-1/2 */

  /* Limits. A kernel that is causal only leaves ATTNCHECK_NO_MASK out of its masks. */
  int64_t max_queries; /* in a sequence; 1, for decoding, implies ATTNCHECK_UNEQUAL_LENGTHS */
  int64_t max_keys;
  int32_t head_counts[ATTNCHECK_MAX_LISTED]; /* values of `heads`; the first 0 ends the list */
  int32_t group_sizes[ATTNCHECK_MAX_LISTED]; /* of heads / kv_heads; replaces GROUPED_HEADS */
  int32_t windows[ATTNCHECK_MAX_LISTED][2];  /* {left, right}; the first {0, 0} ends the list */
  uint64_t preconditions;                    /* any */

  /* For each entry of head_sizes, the head size of V and O. 0 means the same. */
  int32_t value_sizes[ATTNCHECK_MAX_HEAD_SIZES];
  int32_t page_sizes[ATTNCHECK_MAX_LISTED];  /* imply ATTNCHECK_PAGED; none listed is any */
  int32_t part_counts[ATTNCHECK_MAX_LISTED]; /* of a merge; none listed is any */
  uint64_t kv_dtypes; /* of K and V: FP8 beside a 16-bit Q, or 16 bits beside a float32 Q */
} attncheck_declaration;

/* Device memory. Strides count elements, and the channels of a row are adjacent. */
typedef struct attncheck_tensor {
  void* data;
  int64_t batch_stride;
  int64_t row_stride;
  int64_t head_stride;
} attncheck_tensor;

/* Device memory with an element for each score. An axis that is broadcast has a stride of 0. Rows
 * start at multiples of 16 bytes. */
typedef struct attncheck_scores {
  void* data;
  int64_t batch_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t key_stride; /* 1 or 0 */
} attncheck_scores;

/* One pass over one problem. Every size is at least 1. A field that belongs to an undeclared
 * feature has its neutral value. */
typedef struct attncheck_call {
  size_t size; /* sizeof(attncheck_call) in the caller's version */
  uint32_t dtype;
  uint32_t mask;
  int32_t batch;
  int32_t heads;
  int32_t kv_heads;
  int32_t queries;
  int32_t keys;
  int32_t head_size;
  float scale;

  /* Key j is visible if diagonal - left <= j <= diagonal + right. -1 is no limit. */
  int32_t window_left;
  int32_t window_right;

  /* The score is softcap * tanh(scale * q.k / softcap) - slope * |diagonal - j|. */
  float softcap;             /* 0 for none */
  const float* alibi_slopes; /* null, or (batch, heads) in device memory */

  /* Null, or batch + 1 rising offsets in device memory. Sequence b then has the rows from offset b
   * up to offset b + 1, which may be none; `queries` and `keys` are at least the longest
   * sequence's; batch strides are unused; and LSE is (heads, total_queries). */
  const int32_t* cu_seqlens_q;
  const int32_t* cu_seqlens_k;
  int32_t total_queries; /* the rows of q, spare ones included */
  int32_t total_keys;

  int32_t splits;        /* parts that the forward pass must cut the keys into; 0 leaves it open */
  int32_t deterministic; /* if not 0, gradients must not depend on the order of blocks */

  attncheck_tensor q, k, v;
  attncheck_tensor o; /* written by the forward pass, and given back to the backward pass */
  float* lse;         /* likewise; packed (batch, heads, queries); null without ATTNCHECK_LSE */

  attncheck_tensor d_o, dq, dk, dv; /* backward pass only */

  void* workspace; /* device memory with arbitrary contents, not kept between calls */
  size_t workspace_bytes;
  void* stream; /* a cudaStream_t */

  int32_t value_size; /* the head size of V, O, dO and dV */
  uint32_t kv_dtype;  /* the type of K and V */

  /* If not 0, a query sees only the keys j with j / chunk = diagonal / chunk, rounded down. */
  int32_t chunk;

  /* Each weight is dropped with this probability, and the others are divided by 1 - dropout_p. LSE
   * is as without dropout. Which are dropped may depend on the seed and the sizes, but not on the
   * values, and must be the same in both passes. */
  float dropout_p;
  uint64_t dropout_seed;

  /* These never come with cu_seqlens_q. */
  attncheck_scores attn_mask; /* null, or bytes: 0 hides a key */
  attncheck_scores bias;      /* null, or added to the score last; -inf hides a key */
  attncheck_scores dbias;     /* has the bias's shape, so it is summed over the broadcast axes */

  /* Null, or a score for each head, which joins the sum of every row and has no value. It is not
   * scaled. It is part of LSE, even in a row that sees no key. */
  const float* sinks;
  float* dsinks;

  /* Null, or (batch, kv_heads): what each FP8 tensor is to be multiplied by. */
  const float *q_descale, *k_descale, *v_descale;

  /* A cache. The keys of sequence b are its rows from cache_leftpad[b] up to seqused_k[b], which
   * may be none, and then the rows of k_new. Masks measure from those, and `keys` is at least their
   * count. Each array is in device memory, or null. */
  const int32_t* seqused_k;       /* (batch) */
  const int32_t* cache_leftpad;   /* (batch); never with pages */
  const int32_t* cache_batch_idx; /* (batch): the batch entry of k and v; never with pages */
  /* With a table, row j of sequence b is row j % page_size of the batch entry
   * block_table[b * pages_per_sequence + j / page_size] of k and v. seqused_k is then never null,
   * and cu_seqlens_k is not needed. */
  const int32_t* block_table;
  int32_t pages_per_sequence;
  int32_t page_size;
  /* Null, or `queries` rows for each sequence, which the forward pass writes to k and v from row
   * seqused_k[b] on. They never come with cu_seqlens_q. */
  attncheck_tensor k_new, v_new;

  /* Under ATTNCHECK_MERGE, these replace q, k and v, and `keys` is the number of parts. Both are
   * packed. An empty part has zeros, and the LSE of a row that sees no key. */
  const void* o_parts;    /* (keys, batch, queries, heads, value_size) */
  const float* lse_parts; /* (keys, batch, heads, queries) */

  /* The extents of k and v, which a cache's pages, slots or padding make other than batch and keys.
   */
  int32_t kv_entries;
  int32_t kv_rows;
} attncheck_call;

/* Returns a declaration that outlives the call. */
ATTNCHECK_EXPORT const attncheck_declaration* attncheck_declare(void);

/* Each launches its kernels and returns 0, or returns anything else to refuse. Neither needs to
 * wait for the stream. */
ATTNCHECK_EXPORT int attncheck_forward(const attncheck_call* call);
ATTNCHECK_EXPORT int attncheck_backward(const attncheck_call* call);

/* How much workspace the forward (backward = 0) or backward pass of this call needs. */
ATTNCHECK_EXPORT size_t attncheck_workspace_bytes(const attncheck_call* call, int backward);

/* How many parts the forward pass of this call cuts the keys into, for the report. */
ATTNCHECK_EXPORT int attncheck_split_count(const attncheck_call* call);

/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif /* ATTNCHECK_H */
