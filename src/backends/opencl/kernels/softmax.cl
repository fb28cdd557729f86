/* Softmax along lines, and under a causal mask if there are `queries`. */
KERNEL {
  local float maxima[GROUP_SIZE], sums[GROUP_SIZE];
  share s = own_share(ARGUMENTS);
  int seen = queries > 0 ? min(s.end, s.line % queries + 1 + line_size - queries) : s.end;

  float greatest = -INFINITY;
  for (int i = s.first; i < seen; i += sharers)
    greatest = fmax(greatest, sharpness * input_at(s.start + along_line(i)));
  publish(maxima, greatest);
  for (int i = 0; i < sharers; i++)
    greatest = fmax(greatest, maxima[s.leader + i * spacing]);
  if (may_be_masked && greatest == -INFINITY)
    greatest = 0; /* so that the sum is zero, and not NaN */

  /* The product must round as it did above, so it is a statement of its own. */
  float sum = 0;
  for (int i = s.first; i < seen; i += sharers) {
    float x = sharpness * input_at(s.start + along_line(i));
    sum += exp(x - greatest);
  }
  sum = line_sum(sums, sum, s.leader, ARGUMENTS);

  for (int i = s.first; i < s.end; i += sharers) {
    int index = s.start + along_line(i);
    float x = sharpness * input_at(index);
    float result = gives_log ? x - greatest - log(sum) : exp(x - greatest) / sum;
    output_put(index, finish(i < seen && sum != 0 ? result : 0, index, ARGUMENTS));
  }
}
