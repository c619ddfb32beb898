#include "tests/build/program.c"
