/* Writes one JSON document to stdout, as it goes. `key` is NULL outside an object. */
#ifndef LINNET_CLI_JSON_H
#define LINNET_CLI_JSON_H

#include <linnet/types.h>
#include <stdio.h>

/* Between documents, chooses a file for the next; NULL for stdout. */
void json_send_to(FILE *file);

/* `bracket` is '{' or '[' to open, and '}' or ']' to close. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

void json_string(const char *key, const char *text);
void json_number(const char *key, double number); /* null if it is not finite */
void json_milliseconds(const char *key, double seconds);

/* The real value of one of a tensor's elements. */
void json_element(const char *key, const linnet_tensor *tensor, int64_t index);

/* The members "name", "dtype", "shape" and, if it has any, "quantization". */
void json_tensor_members(const char *name, const linnet_tensor_info *info);

#endif
