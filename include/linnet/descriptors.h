/* The primitive operators and their descriptors.

   A descriptor is a plain struct in which zero is the sensible default. A negative axis counts from
   the last. Operands in [brackets] may be left out. Images have their channels last.

   A quantized tensor stands for its real values. An operator computes on those, and rounds each
   result once, to nearest with ties to even, saturating. Plain integers wrap. Unless an operator
   says otherwise, its output has the type and the quantization of its first input. Only views
   (reshape to broadcast) keep a scale per index of an axis: the others give float32 for it. */
#ifndef LINNET_DESCRIPTORS_H
#define LINNET_DESCRIPTORS_H

#include <linnet/image.h>
#include <linnet/types.h>

/* Each operator takes the descriptor of the same name, unless another is given here. */
typedef enum linnet_op {
  LINNET_OP_UNARY,
  LINNET_OP_BINARY,
  LINNET_OP_SELECT,      /* none: (condition, a, b), all broadcast; the type is a's */
  LINNET_OP_CAST,        /* (x) to the output type that is asked for */
  LINNET_OP_REINTERPRET, /* none: (x)'s stored bits under another type of the same width */
  LINNET_OP_CONVOLUTION,
  LINNET_OP_TRANSPOSED_CONVOLUTION,
  LINNET_OP_MATMUL,
  LINNET_OP_POOL,
  LINNET_OP_REDUCE,
  LINNET_OP_CUMULATE,
  LINNET_OP_SOFTMAX,
  LINNET_OP_NORMALIZE,
  LINNET_OP_ATTENTION,
  LINNET_OP_RECURRENT,
  LINNET_OP_RESIZE,
  LINNET_OP_PAD,
  LINNET_OP_PREPARE_IMAGE,
  LINNET_OP_RESHAPE,
  LINNET_OP_SQUEEZE,   /* linnet_axes: drops them; none listed means all of size 1 */
  LINNET_OP_UNSQUEEZE, /* linnet_axes: the output's new axes of size 1 */
  LINNET_OP_TRANSPOSE, /* linnet_axes: output axis i is input axis axes[i]; none listed reverses */
  LINNET_OP_SLICE,
  LINNET_OP_BROADCAST,
  LINNET_OP_TILE,
  LINNET_OP_CONCAT, /* linnet_axis: (x, ...) */
  LINNET_OP_GATHER,
  LINNET_OP_SCATTER,
  LINNET_OP_SHAPE, /* none: (x) -> int64 [rank] */
  LINNET_OP_IOTA,
  LINNET_OP_TOP_K,
  LINNET_OP_NONZERO, /* none: (x) -> int64 indices [elements, rank], count */
  LINNET_OP_UNIQUE,
  LINNET_OP_SUPPRESS,
  LINNET_OP_DFT,
  LINNET_OP_GRID_SAMPLE,
  LINNET_OP_IF, /* none: (condition, captured...); both subgraphs take the captured values */
  LINNET_OP_LOOP,
  LINNET_OP_BLOCK_MATMUL,
  /* none: (x) -> uint8, scale, uint8 zero point, by the rule of LINNET_QUANTIZE_TENSOR. The scale
     is NaN unless all of x is finite. */
  LINNET_OP_DYNAMIC_QUANTIZE,
  /* none: (x, ascending vector) -> int64 of x's shape: how many of the vector's numbers are not
     greater than each of x. They are compared as float64. */
  LINNET_OP_BISECT,
  LINNET_OP_COUNT
} linnet_op;

enum { LINNET_MAX_SPATIAL = 3 };

typedef struct linnet_axis {
  int64_t axis;
} linnet_axis;

typedef struct linnet_axes {
  linnet_list axes;
} linnet_axes;

/* Elementwise */

typedef enum linnet_unary_function {
  LINNET_IDENTITY,
  LINNET_ABS,
  LINNET_NEGATE,
  LINNET_SIGN,
  LINNET_FLOOR,
  LINNET_CEIL,
  LINNET_ROUND, /* ties to even */
  LINNET_SQUARE,
  LINNET_SQRT,
  LINNET_RSQRT,
  LINNET_RECIPROCAL,
  LINNET_EXP,
  LINNET_LOG,
  LINNET_ERF,
  LINNET_SIN,
  LINNET_COS,
  LINNET_TAN,
  LINNET_ASIN,
  LINNET_ACOS,
  LINNET_ATAN,
  LINNET_SINH,
  LINNET_COSH,
  LINNET_TANH,
  LINNET_ASINH,
  LINNET_ACOSH,
  LINNET_ATANH,
  LINNET_RELU,
  LINNET_CLAMP,      /* min(max(x, alpha), beta) */
  LINNET_LEAKY_RELU, /* alpha * x below zero */
  LINNET_ELU,        /* alpha * (exp(x) - 1) below zero */
  LINNET_SIGMOID,
  LINNET_HARD_SIGMOID, /* alpha * x + beta, clamped to 0..1 */
  LINNET_HARD_SWISH,   /* x * (x / 6 + 1 / 2, clamped to 0..1) */
  LINNET_SILU,         /* x * sigmoid(x) */
  LINNET_GELU,
  LINNET_GELU_TANH,
  LINNET_SOFTPLUS,
  LINNET_MISH,
  LINNET_NOT,    /* logical on bool, bitwise on integers */
  LINNET_IS_NAN, /* gives bool */
  LINNET_UNARY_COUNT
} linnet_unary_function;

/* (x) */
typedef struct linnet_unary {
  linnet_unary_function function;
  double alpha, beta;
} linnet_unary;

typedef enum linnet_binary_function {
  LINNET_ADD,
  LINNET_SUBTRACT,
  LINNET_MULTIPLY,
  LINNET_DIVIDE, /* plain integers round toward zero, and give 0 for a divisor of 0 */
  LINNET_FLOOR_DIVIDE,
  LINNET_MODULO,    /* with the divisor's sign */
  LINNET_REMAINDER, /* with the dividend's sign */
  LINNET_POWER,     /* the exponent may have another type */
  LINNET_MINIMUM,   /* NaN if either is */
  LINNET_MAXIMUM,
  LINNET_SQUARED_DIFFERENCE,
  LINNET_PRELU, /* a, or a * b below zero */
  LINNET_ATAN2,
  LINNET_AND, /* logical on bool, bitwise on integers */
  LINNET_OR,
  LINNET_XOR,
  LINNET_SHIFT_LEFT,
  LINNET_SHIFT_RIGHT,
  LINNET_EQUAL, /* this and the rest give bool */
  LINNET_NOT_EQUAL,
  LINNET_LESS,
  LINNET_LESS_EQUAL,
  LINNET_GREATER,
  LINNET_GREATER_EQUAL,
  LINNET_BINARY_COUNT
} linnet_binary_function;

/* (a, b), broadcast against each other as in NumPy */
typedef struct linnet_binary {
  linnet_binary_function function;
} linnet_binary;

/* Converts real values, so it also quantizes, dequantizes and requantizes. To a plain integer type,
   floats round toward zero and saturate, and integers wrap. */
typedef struct linnet_cast {
  bool saturate; /* give a float type's largest finite value where the result would overflow */
} linnet_cast;

/* Weighted */

typedef enum linnet_padding {
  LINNET_PADDING_EXPLICIT,   /* `before` and `after` */
  LINNET_PADDING_SAME_UPPER, /* the output is input / stride, rounded up; an odd cell goes after */
  LINNET_PADDING_SAME_LOWER, /* likewise, and an odd cell goes before */
} linnet_padding;

/* How a float input is quantized, at each run, before it meets quantized weights. */
typedef enum linnet_dynamic_quantization {
  LINNET_QUANTIZE_NEVER,
  LINNET_QUANTIZE_SYMMETRIC,  /* to -127..127, for each matrix row or image */
  LINNET_QUANTIZE_ASYMMETRIC, /* to -128..127 with a zero point, for each matrix row or image */
  LINNET_QUANTIZE_TENSOR,     /* to 0..255 with a zero point, for the whole tensor */
} linnet_dynamic_quantization;

/* (x [N, spatial..., C], filter [O, spatial..., C / groups], [bias [O]]), with 1 to 3 spatial axes.
   The filter's depth gives the number of groups, so a depthwise filter is [C * M, H, W, 1].
   A stride or a dilation of 0 means 1. Padding is real zero. Beside 8- or 16-bit integer operands,
   a plain integer bias counts in units of the product of their scales, here and in matmul. */
typedef struct linnet_convolution {
  int64_t stride[LINNET_MAX_SPATIAL], dilation[LINNET_MAX_SPATIAL];
  linnet_padding padding;
  int64_t before[LINNET_MAX_SPATIAL], after[LINNET_MAX_SPATIAL];
  linnet_dynamic_quantization quantize_input;
} linnet_convolution;

/* The operands of convolution. Input cell i adds its tap k to cell i * stride + k * dilation, and
   that full result grows by `extra` at its end. Explicit padding then trims `before` and `after`
   (negative ones grow it). The "same" modes trim it to `size`, or to input * stride. */
typedef struct linnet_transposed_convolution {
  int64_t stride[LINNET_MAX_SPATIAL], dilation[LINNET_MAX_SPATIAL];
  linnet_padding padding;
  int64_t before[LINNET_MAX_SPATIAL], after[LINNET_MAX_SPATIAL];
  int64_t extra[LINNET_MAX_SPATIAL];
  int64_t size[LINNET_MAX_SPATIAL]; /* if given with explicit padding, it replaces `after` */
} linnet_transposed_convolution;

/* (a [..., M, K], b [..., K, N], [bias [N]]), broadcast and with vectors as in NumPy's matmul */
typedef struct linnet_matmul {
  bool transpose_a, transpose_b;
  linnet_dynamic_quantization quantize_input;
} linnet_matmul;

/* (x [..., K], uint8 codes [N, blocks, bytes], scales [N, blocks], [zero points [N, blocks]]) ->
   [..., N]. A weight is (code - zero point) * scale, and the zero point is by default half a code's
   range. A byte's first code is in its lowest bits, and the last block may reach beyond K. */
typedef struct linnet_block_matmul {
  int64_t bits; /* of a code: 2, 4 or 8; 0 means 4 */
} linnet_block_matmul;

/* Windows and reductions */

typedef enum linnet_pool_function {
  LINNET_POOL_MAX,
  LINNET_POOL_AVERAGE,
  LINNET_POOL_SUM,
} linnet_pool_function;

/* (x [N, spatial..., C]) -> y, [where]. Padding holds no values. `where` is the int64 row-major
   position, among the spatial axes alone, of the first maximum. */
typedef struct linnet_pool {
  linnet_pool_function function;
  int64_t size[LINNET_MAX_SPATIAL], stride[LINNET_MAX_SPATIAL], dilation[LINNET_MAX_SPATIAL];
  linnet_padding padding;
  int64_t before[LINNET_MAX_SPATIAL], after[LINNET_MAX_SPATIAL];
  bool ceil_mode;     /* add a last, overhanging window, if it starts before the input's end */
  bool count_padding; /* an average's divisor counts padding, but not overhang */
} linnet_pool;

typedef enum linnet_reduce_function {
  LINNET_REDUCE_SUM,
  LINNET_REDUCE_MEAN,
  LINNET_REDUCE_PRODUCT,
  LINNET_REDUCE_MIN,    /* "all" on bool */
  LINNET_REDUCE_MAX,    /* "any" on bool */
  LINNET_REDUCE_ARGMIN, /* these two take one axis, and give int64 */
  LINNET_REDUCE_ARGMAX,
} linnet_reduce_function;

/* (x) */
typedef struct linnet_reduce {
  linnet_reduce_function function;
  linnet_list axes; /* none listed means all, or none with `empty_is_none`; repeats count once */
  bool empty_is_none;
  bool keep_dims;
  bool last_index; /* of equal extremes, choose the last */
} linnet_reduce;

/* (x) -> its running sum or product */
typedef struct linnet_cumulate {
  int64_t axis;
  bool product, exclusive, reverse;
} linnet_cumulate;

/* (x) -> softmax(beta * x). A beta of 0 means 1. */
typedef struct linnet_softmax {
  int64_t axis;
  double beta;
  bool log;
} linnet_softmax;

typedef enum linnet_normalize_function {
  LINNET_NORMALIZE_STANDARD, /* (x - mean) / sqrt(variance + epsilon) */
  LINNET_NORMALIZE_RMS,      /* x / sqrt(mean(x * x) + epsilon) */
  LINNET_NORMALIZE_L2,       /* x / sqrt(max(sum(x * x), epsilon)) */
} linnet_normalize_function;

/* (x, [scale], [bias]), where scale and bias broadcast to x */
typedef struct linnet_normalize {
  linnet_normalize_function function;
  linnet_list axes; /* none listed means the last */
  double epsilon;
} linnet_normalize;

/* Sequences */

/* (q [B, H, S, D], k [B, G, T, D], v [B, G, T, E], [mask], [hidden]) ->
   softmax(select(hidden, fill, scale * q k') + mask) v, which is [B, H, S, E]. H / G heads in a row
   share keys and values. The mask, and the bools `hidden`, broadcast to [B, H, S, T]. A query whose
   scores are all minus infinity gives zeros. */
typedef struct linnet_attention {
  double scale; /* 0 means 1 / sqrt(D) */
  bool causal;  /* query i sees keys 0 to i + T - S */
  double fill;
} linnet_attention;

typedef enum linnet_cell {
  LINNET_CELL_LSTM, /* gates in the order input, forget, candidate, output */
  LINNET_CELL_GRU,  /* update, reset, candidate */
  LINNET_CELL_RNN,  /* one gate, which is a candidate */
} linnet_cell;

/* The operands of a recurrent cell over T steps of a batch of B, with G gates of H units and an
   output of P, which is H unless there is a projection. */
typedef enum linnet_recurrent_input {
  LINNET_RECURRENT_GATES,           /* [T, B, G * H]: the input, already multiplied and biased */
  LINNET_RECURRENT_WEIGHTS,         /* [G * H, P] */
  LINNET_RECURRENT_HIDDEN,          /* [B, P]; this and the rest may be left out */
  LINNET_RECURRENT_CELL,            /* [B, H] */
  LINNET_RECURRENT_BIAS,            /* [G * H], added to the product with the weights */
  LINNET_RECURRENT_LENGTHS,         /* [B] integers; later steps keep the state and give zero */
  LINNET_RECURRENT_PEEPHOLES,       /* [G * H]; the candidate's part is unused */
  LINNET_RECURRENT_PROJECTION,      /* [P, H] */
  LINNET_RECURRENT_PROJECTION_BIAS, /* [P] */
  LINNET_RECURRENT_NORM_SCALE,      /* [G * H]: standardize each gate, then scale and bias it */
  LINNET_RECURRENT_NORM_BIAS,
  LINNET_RECURRENT_INPUT_COUNT
} linnet_recurrent_input;

/* -> all hidden states [T, B, P], [the last hidden state], [the last cell state]. A state has the
   type of its initial value, and if that is quantized it is rounded to it at every step. */
typedef struct linnet_recurrent {
  linnet_cell cell;
  bool reverse;
  bool own_activations; /* take the next three in place of sigmoid, tanh and tanh */
  linnet_unary gate, candidate, output;
  bool coupled;     /* LSTM: the input gate is 1 - forget */
  bool reset_after; /* GRU: the reset gate scales the product with the weights, not the state */
  double gate_clip, cell_clip, projection_clip; /* 0 for none */
  double norm_epsilon;
} linnet_recurrent;

/* Data movement */

/* (x). One size may be -1, for whatever is left. */
typedef struct linnet_reshape {
  linnet_list shape;
  bool zero_copies; /* a size of 0 stands for the input's size on that axis */
} linnet_reshape;

/* (x) -> x[start:end:step] on each listed axis, clamped as in Python. With no axes listed, `start`
   applies to the leading ones. With no steps listed, they are 1. */
typedef struct linnet_slice {
  linnet_list axes, start, end, step;
} linnet_slice;

/* (x), broadcast against a tensor of this shape */
typedef struct linnet_broadcast {
  linnet_list shape;
} linnet_broadcast;

/* (x) */
typedef struct linnet_tile {
  int64_t repeats[LINNET_MAX_RANK];
} linnet_tile;

/* What an index picks. A negative one counts from the end, and one out of range fails the run. */
typedef enum linnet_indexing {
  LINNET_INDEX_SLICES,   /* a slice across `axis`, as in NumPy's take */
  LINNET_INDEX_ELEMENTS, /* one element along `axis`, as in NumPy's take_along_axis */
  LINNET_INDEX_TUPLES,   /* the indices' last axis holds a position in x's leading axes */
} linnet_indexing;

/* (x, indices), which share their first `batch_dims` axes */
typedef struct linnet_gather {
  linnet_indexing indexing;
  int64_t axis, batch_dims;
} linnet_gather;

/* (x, indices, updates) -> x with the updates, in order, at the places that gather would read */
typedef struct linnet_scatter {
  linnet_indexing indexing;
  int64_t axis;
  bool combine; /* store function(old, update) in place of the update */
  linnet_binary_function function;
} linnet_scatter;

/* () -> int64 0, 1, ... count - 1; empty if the count is negative */
typedef struct linnet_iota {
  int64_t count;
} linnet_iota;

/* Search. Where the data decides how many results there are, the outputs have room for the most
   that there could be, zero past the end, and the last one is their count as an int64 scalar. */

/* (x) -> values, int64 indices: the k largest in order, equal ones by rising index */
typedef struct linnet_top_k {
  int64_t k, axis;
  bool smallest;
} linnet_top_k;

/* (x [N, ...]) -> first, inverse, occurrences, count. For each distinct slice of x, where it first
   stands and how often; for each slice, which distinct one it is. All are int64 [N]. */
typedef struct linnet_unique {
  bool sorted; /* by value; otherwise by first appearance */
} linnet_unique;

/* Non-maximum suppression of each class apart. (boxes [B, N, 4] as two opposite corners,
   scores [B, C, N]) -> int64 (batch, class, box) rows [B * C * min(limit, N), 3], their scores,
   count. Rows are ordered by batch, then class, then falling score. */
typedef struct linnet_suppress {
  int64_t limit;        /* of boxes kept per class */
  double overlap;       /* a box goes when its intersection over union with a kept one is greater */
  double minimum_score; /* a box must score more than this */
  double sigma;         /* if positive, overlapping boxes decay by exp(-iou^2 / (2 * sigma)) */
} linnet_suppress;

/* Signals and sampling */

/* (x [..., N, 1 or 2]: real, or real and imaginary) -> [..., N, 2] */
typedef struct linnet_dft {
  bool inverse;
  bool one_sided; /* give the first N / 2 + 1 frequencies alone */
} linnet_dft;

typedef enum linnet_grid_border {
  LINNET_GRID_ZEROS,
  LINNET_GRID_REPLICATE,
  LINNET_GRID_REFLECT,
} linnet_grid_border;

/* (x [N, spatial..., C], grid [N, output..., axes]) -> [N, output..., C]. The grid holds positions
   from -1 to 1, the innermost axis first. */
typedef struct linnet_grid_sample {
  linnet_resize_method method; /* bilinear, nearest or bicubic */
  linnet_grid_border border;
  bool align_corners;
} linnet_grid_sample;

/* Control flow */

/* ([most iterations], [condition], carried..., captured...) -> carried..., stacked...
   The body takes (int64 iteration, carried..., captured...) and gives (condition, carried...,
   each...). Each of the last is stacked along a new first axis. Carried shapes may change. */
typedef struct linnet_loop {
  int64_t carried_count;
} linnet_loop;

#endif
