/* ONNX's own attention and rotary embedding. */

#include "formats/onnx/attention.h"

#include <math.h>

value *split_heads(builder *b, value *x, int64_t heads) {
  int64_t width = x->info.rank == 3 ? x->info.dims[2] : LINNET_DYNAMIC;
  x = reshaped_keeping(b, x, LIST(0, 0, heads, width > 0 && width >= heads ? width / heads : -1));
  return emit_transpose(b, x, LIST(0, 2, 1, 3));
}

value *merge_heads(builder *b, value *x) {
  int64_t heads = x->info.dims[1], depth = x->info.dims[3];
  bool is_known = x->info.rank == 4 && heads > 0 && depth > 0;
  return reshaped_keeping(b, emit_transpose(b, x, LIST(0, 2, 1, 3)),
                          LIST(0, 0, is_known ? heads * depth : -1));
}

value *masked(builder *b, value *mask, value *allowed, double penalty, linnet_dtype dtype) {
  value *added = emit_select(b, allowed, emit_scalar(b, dtype, 0), emit_scalar(b, dtype, penalty));
  return plus_optional(b, added, mask);
}

/* [S, T]: whether key j comes no later than query i, when `past` keys precede the first query. */
static value *not_in_future(builder *b, value *queries, value *keys, value *past) {
  return emit_binary(b, LINNET_LESS_EQUAL, emit_iota(b, emit_dim(b, keys, -2)),
                     plus_optional(b, positions_along(b, queries, -2), past));
}

/* Repeats each head of the keys or values for the heads of the queries that share it. */
static value *for_each_query_head(builder *b, value *x, value *queries) {
  value *heads = emit_dim(b, queries, 1);
  return emit_gather(b, x, over(b, emit_iota(b, heads), over(b, heads, emit_dim(b, x, 1))), 1);
}

/* A scale of 0 stands for the usual one. */
static value *scaled_queries(builder *b, value *queries, double scale) {
  if (scale != 0)
    return scaled(b, queries, scale);
  value *depth = emit_cast(b, emit_dim(b, queries, -1), queries->info.dtype);
  return times(b, queries, emit_unary(b, LINNET_RSQRT, depth));
}

value *attend(builder *b, attention *a) {
  if (a->cap <= 0 && !a->wants_scores)
    return emit(b, &(recipe){&op_attention, &a->descriptor,
                             INPUTS(a->queries, a->keys, a->values, a->mask)});
  value *queries = scaled_queries(b, widened(b, a->queries), a->descriptor.scale);
  value *scores =
      emit_matmul(b, queries, for_each_query_head(b, widened(b, a->keys), queries), true, NULL);

  a->scores[SCORES_RAW] = scores;
  if (a->cap > 0)
    scores = scaled(b, emit_unary(b, LINNET_TANH, scaled(b, scores, 1 / a->cap)), a->cap);
  a->scores[SCORES_CAPPED] = scores;
  scores = a->scores[SCORES_MASKED] =
      plus_optional(b, scores, a->mask ? widened(b, a->mask) : NULL);
  scores = attention_shares(b, scores, a->mask != NULL);
  a->scores[SCORES_WEIGHTS] = scores;
  value *values = for_each_query_head(b, widened(b, a->values), queries);
  return emit_cast(b, emit_matmul(b, scores, values, false, NULL), a->queries->info.dtype);
}

/* The node's own mask as numbers to add, with the keys that it does not reach shut out. */
static value *given_mask(builder *b, value *mask, value *keys) {
  if (!mask)
    return NULL;
  mask = mask->info.dtype == LINNET_BOOL ? masked(b, NULL, mask, -INFINITY, keys->info.dtype)
                                         : emit_cast(b, mask, keys->info.dtype);
  return fitted(b, mask, emit_integer(b, -1), emit_dim(b, keys, 2), -INFINITY);
}

static value *lower_attention(builder *b, call *c) {
  attention a = {call_input(c, 0),
                 call_input(c, 1),
                 call_input(c, 2),
                 .descriptor.scale = attribute_float(c, "scale", 0),
                 .cap = attribute_float(c, "softcap", 0),
                 .wants_scores = call_wants(c, 3)};
  bool is_causal = attribute_int(c, "is_causal", 0), is_merged = call_rank(c, a.queries, 3) == 3;
  int64_t query_heads = attribute_count(c, "q_num_heads", !is_merged);
  int64_t key_heads = attribute_count(c, "kv_num_heads", !is_merged);
  int stage = call_axis(c, attribute_int(c, "qk_matmul_output_mode", 0), COUNT_OF(a.scores));
  attribute_find(c, "softmax_precision"); /* sums are at least float32 anyway */
  if (is_merged) {
    a.queries = split_heads(b, a.queries, query_heads);
    a.keys = split_heads(b, a.keys, key_heads);
    a.values = split_heads(b, a.values, key_heads);
  }
  /* The primitive's causal mask lines up the last query with the last key. */
  bool lines_up = a.queries->info.dims[2] >= 0 && a.queries->info.dims[2] == a.keys->info.dims[2];
  a.descriptor.causal = is_causal && lines_up && a.cap <= 0 && !a.wants_scores;
  value *past = call_optional(c, 4), *lengths = call_optional(c, 6);
  if (past) {
    a.keys = joined(b, past, a.keys, 2);
    a.values = joined(b, call_input(c, 5), a.values, 2);
  }
  call_give(c, 1, a.keys);
  call_give(c, 2, a.values);

  linnet_dtype dtype = a.queries->info.dtype;
  a.mask = given_mask(b, call_optional(c, 3), a.keys);
  if (is_causal && !a.descriptor.causal)
    a.mask =
        masked(b, a.mask, not_in_future(b, a.queries, a.keys, past ? emit_dim(b, past, 2) : NULL),
               -INFINITY, dtype);
  if (lengths) {
    value *is_real = emit_binary(b, LINNET_LESS, emit_iota(b, emit_dim(b, a.keys, 2)),
                                 along_axis(b, lengths, a.keys, 0));
    a.mask = masked(b, a.mask, is_real, -INFINITY, dtype);
  }
  value *y = attend(b, &a);
  if (a.wants_scores)
    call_give(c, 3, emit_cast(b, a.scores[stage], dtype));
  return is_merged ? merge_heads(b, y) : y;
}

/* One step of linear attention, on a state of [B, H, key size, value size]. The operands are
   [B, H, T, size], and the last two may be NULL. */
static value *next_state(counted_loop *loop, value *state, value *keys, value *values, value *decay,
                         value *rate) {
  builder *b = &loop->body;
  value *key = emit_unsqueeze(b, loop_slice(loop, keys, 2), LIST(2));
  value *update = emit_unsqueeze(b, loop_slice(loop, values, 2), LIST(2));
  if (decay)
    state = times(b, state, emit_unsqueeze(b, loop_slice(loop, decay, 2), LIST(3)));
  if (rate)
    update = times(b, minus(b, update, emit_matmul(b, key, state, false, NULL)),
                   emit_unsqueeze(b, loop_slice(loop, rate, 2), LIST(3)));
  return plus(b, state, times(b, emit_transpose(b, key, LIST(0, 1, 3, 2)), update));
}

static value *lower_linear_attention(builder *b, call *c) {
  int64_t heads = attribute_count(c, "q_num_heads", 0),
          shared = attribute_count(c, "kv_num_heads", 0);
  enum {
    GATED_DELTA,
    GATED,
    DELTA,
    LINEAR
  } rule = attribute_choice(c, "update_rule", CHOICES("gated_delta", "gated", "delta", "linear"));
  attribute_find(c, "chunk_size"); /* a hint for speed */
  value *x = call_input(c, 0), *past = call_optional(c, 3), *decay = NULL, *rate = NULL;
  value *queries =
      scaled_queries(b, split_heads(b, widened(b, x), heads), attribute_float(c, "scale", 0));
  value *keys = split_heads(b, widened(b, call_input(c, 1)), shared);
  value *values = split_heads(b, widened(b, call_input(c, 2)), shared);
  if (rule == GATED || rule == GATED_DELTA)
    decay = split_heads(b, emit_unary(b, LINNET_EXP, widened(b, call_input(c, 4))), shared);
  if (rule == DELTA || rule == GATED_DELTA)
    rate = emit_transpose(b, emit_unsqueeze(b, widened(b, call_input(c, 5)), LIST(3)),
                          LIST(0, 2, 1, 3));
  value *state =
      past
          ? widened(b, past)
          : filled(b, keys->info.dtype, 0,
                   JOIN(b, emit_dims(b, keys, 0, 2), emit_dim(b, keys, 3), emit_dim(b, values, 3)));

  counted_loop loop;
  builder *body = loop_open(b, &loop, emit_dim(b, x, 1));
  value *results[2] = {next_state(&loop, loop_input(&loop, state), keys, values, decay, rate)};
  value *query =
      reshaped_keeping(body, loop_slice(&loop, queries, 2), LIST(0, shared, heads / shared, -1));
  results[1] =
      reshaped_keeping(body, emit_matmul(body, query, results[0], false, NULL), LIST(0, -1));
  loop_close(b, &loop, 1, results, 2);
  call_give(c, 1, emit_cast(b, results[0], (past ? past : x)->info.dtype));
  return emit_cast(b, emit_transpose(b, results[1], LIST(1, 0, 2)), x->info.dtype);
}

value *rotated(builder *b, value *x, value *cosines, value *sines, bool interleaved) {
  value *zero = emit_integer(b, 0), *two = emit_integer(b, 2);
  value *pairs = emit_dim(b, cosines, -1), *width = times(b, pairs, two);
  value *turning = emit_slice_between(b, x, -1, zero, width);
  value *real =
      interleaved ? every_nth(b, turning, -1, 0, two) : emit_slice_between(b, x, -1, zero, pairs);
  value *imaginary =
      interleaved ? every_nth(b, turning, -1, 1, two) : emit_slice_between(b, x, -1, pairs, width);
  value *parts[] = {minus(b, times(b, real, cosines), times(b, imaginary, sines)),
                    plus(b, times(b, real, sines), times(b, imaginary, cosines))};
  value *turned = interleaved
                      ? reshaped_keeping(b, emit_stack(b, parts, 2, -1, NULL), LIST(0, 0, 0, -1))
                      : emit_concat(b, parts, 2, -1);
  value *rest = emit_slice_between(b, x, -1, width, emit_integer(b, INT64_MAX));
  return info_elements(&rest->info) == 0 ? turned : joined(b, turned, rest, -1);
}

/* The rows of a table of angles for each position, as [B, 1, S, pairs]. */
static value *angles_at(builder *b, value *table, value *positions, int64_t width) {
  if (positions)
    table = emit_gather(b, table, positions, 0);
  if (width > 0)
    table = emit_slice(b, table, -1, 0, width / 2);
  return emit_unsqueeze(b, table, LIST(1));
}

/* The com.microsoft form takes the positions first, and may give only the first of them. */
static value *lower_rotary_embedding(builder *b, call *c) {
  bool is_microsoft = c->parameter, interleaved = attribute_int(c, "interleaved", 0);
  int64_t width = attribute_int(c, "rotary_embedding_dim", 0),
          heads = attribute_int(c, "num_heads", 0);
  if (is_microsoft &&
      (attribute_float(c, "scale", 1) != 1 || attribute_int(c, "is_packed_batching", 0)))
    call_refuse(c, "a scale or packed batches");
  value *x = call_input(c, 0), *positions = call_optional(c, is_microsoft ? 1 : 3);
  value *cosines = call_input(c, 1 + is_microsoft), *sines = call_input(c, 2 + is_microsoft);
  bool is_merged = call_rank(c, x, 3) == 3;
  if (is_merged && heads > 0)
    x = split_heads(b, x, heads);
  else if (is_merged)
    x = emit_transpose(b, reshaped_keeping(b, x, LIST(0, 0, -1, 2 * call_size(c, cosines, -1))),
                       LIST(0, 2, 1, 3));
  if (positions && call_rank(c, positions, 0) < 2)
    positions = emit_unsqueeze(b, plus(b, positions, emit_iota(b, emit_dim(b, x, 2))), LIST(0));
  value *y = rotated(b, x, angles_at(b, cosines, positions, width),
                     angles_at(b, sines, positions, width), interleaved);
  return is_merged ? merge_heads(b, y) : y;
}

const onnx_operator onnx_attention_operators[] = {
    {"Attention", lower_attention},
    {"LinearAttention", lower_linear_attention},
    {"RotaryEmbedding", lower_rotary_embedding, false},
    {"com.microsoft.RotaryEmbedding", lower_rotary_embedding, true},
    {0},
};
