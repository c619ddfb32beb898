# Builds the library and the suites without Bazel, for compilers and flags that it has no toolchain
# for. tools/suites.sh calls it with OUT, CC and FLAGS.

library := $(filter-out api/examples/%,$(shell find lib timers executor api -name '*.[cS]'))
support := $(wildcard tests/support/*.c)
objects = $(patsubst %,$(OUT)/%.o,$(1))
common := $(call objects,$(library) $(support) $(EXTRA))
compile = $(CC) -std=gnu11 -D_GNU_SOURCE -fstack-clash-protection -pthread -MMD -MP \
    -iquote . -Iapi/include -Iexecutor/include $(FLAGS)
link = $(CC) -pthread $(FLAGS) -o $@ $(filter %.o,$^) -lcmocka -lm $(LIBRARIES)

.SECONDARY:
MAKEFLAGS += --no-builtin-rules

$(OUT)/%.o: %
	@mkdir -p $(@D)
	$(compile) $(if $(filter %_test.c,$<),-include tests/platforms/chosen_suite.h) -c $< -o $@

$(OUT)/%_test: $(OUT)/%_test.c.o $(common)
	$(link)

# One program for many suites, since link-time optimisation compiles the library at every link.
$(OUT)/together: $(call objects,$(TOGETHER:=.c)) $(common) FORCE
	$(link)

.PHONY: FORCE
-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
