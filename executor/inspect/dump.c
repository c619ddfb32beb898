#include "executor/inspect/dump.h"

#include "executor/diagnostics.h"
#include "executor/inspect/snapshot.h"
#include "executor/owner.h"
#include "lib/escape.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum { DEEPEST_INDENT = 24 };

/* A line is built in memory, because the diagnostics take whole ones. */
struct page {
    ms_runtime *runtime;
    FILE *stream;
    FILE *line;
    char *text;
    size_t size;
};

#define PUT(page, ...) ((void)fprintf((page)->line, __VA_ARGS__))

static void begin_line(struct page *page, size_t depth) {
    rewind(page->line);
    PUT(page, "%*s", 2 * (int)MIN(depth, DEEPEST_INDENT), "");
}

static void end_line(struct page *page) {
    const bool whole = fputc('\0', page->line) != EOF && fflush(page->line) == 0;
    ms__write_line(page->runtime, page->stream, whole ? page->text : NULL);
}

static void put_name(struct page *page, const char *name) {
    PUT(page, " \"");
    ms__write_escaped(page->line, name ? name : "", ESCAPE_QUOTED);
    PUT(page, "\"");
}

static void put_owner(struct page *page, const struct node *node) {
    PUT(page, "%s %ju", node->what, (uintmax_t)node->id);
    if (node->name) put_name(page, node->name);
    if (node->unfinished) PUT(page, ", %ju unfinished", (uintmax_t)node->unfinished);
}

static void put_wait(struct page *page, const struct node *node) {
    const uintmax_t awaited = node->awaited;
    PUT(page, "parked in %s", node->what);
    switch (node->awaited_kind) {
    case AWAITS_UNKNOWN: break;
    case AWAITS_OWNER: PUT(page, " for owner %ju", awaited); break;
    case AWAITS_TASK: PUT(page, " for task %ju", awaited); break;
    case AWAITS_DESCRIPTOR: PUT(page, " on descriptor %ju", awaited); break;
    case AWAITS_OBJECT:
    case AWAITS_MUTEX: PUT(page, " on %#jx", awaited); break;
    }
    if (node->holder) PUT(page, ", held by task %ju", (uintmax_t)node->holder);
    if (node->time_left != NO_DEADLINE) PUT(page, ", %.3f s left", (double)node->time_left / 1e9);
}

static void put_task(struct page *page, const struct node *node) {
    PUT(page, "%stask %ju", node->is_fork ? "a fork of " : "", (uintmax_t)node->id);
    put_name(page, node->name);
    PUT(page, " is ");
    if (node->state == NODE_PARKED) put_wait(page, node);
    if (node->state == NODE_READY) PUT(page, "ready");
    if (node->state == NODE_RUNNING) PUT(page, "running on worker %u", node->worker);
    PUT(page, ", age %.3f s", (double)node->age / 1e9);
}

/* Each backtrace is written once, and marked with the task that it was written for. */
static void write_backtrace(struct page *page, const struct node *node, size_t depth) {
    struct backtrace *backtrace = node->backtrace;
    if (backtrace->mark) {
        begin_line(page, depth);
        PUT(page, "| as task %ju", (uintmax_t)backtrace->mark);
        end_line(page);
        return;
    }
    backtrace->mark = node->id;
    for (size_t i = 0; i < backtrace->count + backtrace->is_cut; i++) {
        begin_line(page, depth);
        if (i == backtrace->count) {
            PUT(page, "| ...");
        } else if (backtrace->frames[i].text) {
            PUT(page, "| %s", backtrace->frames[i].text);
        } else {
            PUT(page, "| %#zx", backtrace->frames[i].address);
        }
        end_line(page);
    }
}

static void write_node(struct page *page, const struct node *node, size_t depth) {
    begin_line(page, depth);
    if (node->copies > 1) PUT(page, "%zu x ", node->copies);
    (node->state == NODE_OWNER ? put_owner : put_task)(page, node);
    if (node->cancelled) PUT(page, ", cancelled");
    if (depth > DEEPEST_INDENT) PUT(page, ", at depth %zu", depth);
    end_line(page);
    if (node->backtrace) write_backtrace(page, node, depth + 1);
}

/* On the way down, `copies` comes to count those in the folded ancestors too. */
static void write_tree(struct page *page, const struct node *top) {
    write_node(page, top, 0);
    size_t depth = 1;
    for (struct node *node = top->first_child; node;) {
        node->copies *= node->parent->copies;
        write_node(page, node, depth);
        if (node->first_child) {
            node = node->first_child;
            depth++;
            continue;
        }
        for (; node->parent != top && !node->next_sibling; depth--) node = node->parent;
        node = node->next_sibling;
    }
}

static void write_subtree(struct page *page, const struct snapshot *snapshot, ms_id owner) {
    for (struct node *node = snapshot->nodes; node < snapshot->nodes + snapshot->count; node++) {
        if (node->id != owner) continue;
        node->copies = 1;
        write_tree(page, node);
    }
}

static void write_all(struct page *page, const struct snapshot *snapshot, const struct node *root) {
    size_t counts[NODE_RUNNING + 1] = {0};
    for (size_t i = 0; i < snapshot->count; i++) counts[snapshot->nodes[i].state]++;
    begin_line(page, 0);
    PUT(page, "tasks that have begun: %zu running, %zu ready, %zu parked", counts[NODE_RUNNING],
        counts[NODE_READY], counts[NODE_PARKED]);
    end_line(page);
    for (const struct node *top = root->first_child; top; top = top->next_sibling)
        write_tree(page, top);
}

void ms__dump(ms_runtime *runtime, const struct owner *owner, FILE *stream) {
    const int saved_errno = errno;
    struct snapshot snapshot;
    struct node root = {0};
    struct page page = {.runtime = runtime, .stream = stream};
    ms__snapshot_take(&snapshot, runtime);
    if (ms__snapshot_fold(&snapshot, &root)) page.line = open_memstream(&page.text, &page.size);
    if (page.line) {
        owner ? write_subtree(&page, &snapshot, owner->id) : write_all(&page, &snapshot, &root);
        (void)fclose(page.line);
    }
    if (!page.line || snapshot.is_partial) ms__write_line(runtime, stream, NULL);
    free(page.text);
    ms__snapshot_free(&snapshot);
    *ms__errno() = saved_errno;
}
