/* Blocks, warps and barriers. A warp runs as far ahead of the others as it may, and the order of
 * warps and lanes is reversed from block to block, so that a missing barrier shows. */
#undef _FORTIFY_SOURCE
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <ucontext.h>
#include <vector>

#include "emulator.h"

/* These switch stacks: callers must expect every register to change, and AddressSanitizer must not
 * take it for the end of every frame. */
#define SWITCHES __attribute__((noipa, no_sanitize("address", "undefined")))

namespace emulator
{

Running running;

namespace
{

constexpr size_t STACK_BYTES = 64 << 10, MAX_THREADS = 1024;

enum class Stop {
    AT_WARP,
    AT_BLOCK,
    FINISHED
};

/* The compiler's own setjmp saves three words, where swapcontext makes a system call. */
struct Context {
    void *words[5];
};

Context scheduler, threads[MAX_THREADS];
size_t started;
const std::function<void()> *kernel;
Stop stopped_at;
int holding, held;
alignas(64) char exchanges[2][32 * LARGEST_EXCHANGE];

SWITCHES void resume(Context &to)
{
    __builtin_longjmp(to.words, 1);
}

SWITCHES void switch_to(Context &to, Context &from)
{
    if (!__builtin_setjmp(from.words))
        resume(to);
}

void stop(Stop reason)
{
    stopped_at = reason;
    switch_to(scheduler, threads[running.thread.x]);
}

void serve()
{
    for (;;) {
        stop(Stop::FINISHED);
        (*kernel)();
    }
}

SWITCHES void start_thread(ucontext_t *context)
{
    if (!__builtin_setjmp(scheduler.words))
        setcontext(context);
}

void start_threads(size_t count)
{
    for (; started < count; started++) {
        void *stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        ucontext_t context;
        require(stack != MAP_FAILED && getcontext(&context) == 0, "a thread needs a stack");
        /* Stacks that all end alike would crowd into a few sets of the CPU's cache. */
        context.uc_stack = {stack, 0, STACK_BYTES - started % 61 * 64 * 5};
        makecontext(&context, serve, 0);
        running.thread.x = started;
        start_thread(&context);
    }
}

/* Until it reaches a barrier of the block, or its end. */
Stop run_warp(uint32_t first, bool backwards)
{
    for (unsigned meeting = 0;; meeting++) {
        running.exchange = exchanges[meeting % 2];
        Stop all = {};
        for (uint32_t i = 0; i < 32; i++) {
            running.thread.x = first + (backwards ? 31 - i : i);
            switch_to(threads[running.thread.x], scheduler);
            require(!i || stopped_at == all, "the lanes of a warp must all reach each meeting");
            all = stopped_at;
        }
        if (all != Stop::AT_WARP)
            return all;
    }
}

void run_block(uint32_t count, bool backwards)
{
    for (Stop all = {}; all != Stop::FINISHED;) {
        for (uint32_t i = 0; i < count; i += 32) {
            Stop reached = run_warp(backwards ? count - 32 - i : i, backwards);
            require(!i || reached == all, "the warps of a block must all reach each barrier");
            all = reached;
        }
        held = holding;
        holding = 0;
    }
}

} // namespace

void breach(const char *rule)
{
    fprintf(stderr, "emulated GPU: %s\n", rule);
    abort();
}

int meet_block(bool holds)
{
    holding += holds;
    stop(Stop::AT_BLOCK);
    return held;
}

void meet_warp()
{
    stop(Stop::AT_WARP);
}

void run_grid(dim3 grid, uint32_t count, size_t shared, const std::function<void()> &body)
{
    static bool backwards;
    start_threads(count);
    std::vector<char> memory(shared);
    kernel = &body;
    running = {{0, 0, 0}, {0, 0, 0}, count, grid, memory.data(), nullptr};
    for (running.block.y = 0; running.block.y < grid.y; running.block.y++)
        for (running.block.x = 0; running.block.x < grid.x; running.block.x++) {
            std::fill(memory.begin(), memory.end(), 0x7b);
            run_block(count, backwards = !backwards);
        }
}

} // namespace emulator
