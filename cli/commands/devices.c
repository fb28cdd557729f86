/* linnet devices: what this machine offers, and how fast it is. */
#include "command.h"
#include "common/json.h"
#include "common/text.h"

#include <linnet/backend.h>

/* A back end that is missing shows as a device with that problem. */
static void visit_devices(const char *name, linnet_device_visitor *visit) {
  const linnet_backend *backend;
  linnet_error error;
  if (linnet_backend_find(name, &backend, &error))
    visit(NULL, "none", error.message);
  else if (backend->devices)
    backend->devices(visit, NULL);
}

static void write_device(void *context, const char *device, const char *problem) {
  (void)context;
  json_open(NULL, '{');
  json_string("description", device);
  json_string("problem", problem);
  json_close('}');
}

static void write_devices(const char *key, const char *backend) {
  json_open(key, '[');
  visit_devices(backend, write_device);
  json_close(']');
}

static void print_device(void *context, const char *device, const char *problem) {
  (void)context;
  printf("  %s: %s\n", printable(device), problem ? printable(problem) : "usable");
}

static void write_machine(const linnet_machine *machine) {
  json_open(NULL, '{');
  json_open("cpu", '{');
  json_string("isa", machine->isa);
  json_number("threads", machine->threads);
  json_number("float_multiplies_per_second", machine->float_multiplies_per_second);
  json_number("integer_multiplies_per_second", machine->integer_multiplies_per_second);
  json_number("bytes_per_second", machine->bytes_per_second);
  write_devices("instruction_sets", "cpu");
  json_close('}');
  write_devices("opencl", "opencl");
  json_close('}');
}

static void print_machine(const linnet_machine *machine) {
  printf("cpu: %s kernels, %d threads by default\n", machine->isa, machine->threads);
  printf("  one core does %.0f float32 or %.0f int8 GMAC/s, and reads %.0f GB/s\n",
         machine->float_multiplies_per_second / 1e9, machine->integer_multiplies_per_second / 1e9,
         machine->bytes_per_second / 1e9);
  visit_devices("cpu", print_device);
  puts("reference: plain loops, for every operator");
  puts("opencl:");
  visit_devices("opencl", print_device);
}

static void devices(const options *o) {
  linnet_machine machine;
  linnet_error error;
  check(linnet_machine_measure(&machine, &error), &error);
  (o->json ? write_machine : print_machine)(&machine);
}

const command devices_command = {
    .name = "devices",
    .summary = "List the back ends of this machine, and measure its limits",
    .arguments = "[OPTIONS]",
    .options = " json ",
    .examples = "  linnet devices\n"
                "  LINNET_ISA=avx2 linnet devices --json\n",
    .run = devices,
};
