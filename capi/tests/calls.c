/* Every call and every error, from C. ci/c runs this under sanitizers, and ci/model-check runs each
 * function that is not static as a test, with smaller sizes. */

#define _POSIX_C_SOURCE 200809L
#undef NDEBUG

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctlpool.h"

#define OK(call) assert((call) == CTLPOOL_OK)

#ifndef ROUNDS
#define ROUNDS 100
#define DEPTH 9
#endif

static ctlpool_t *pool;
static atomic_int ran, discarded;
static atomic_bool released;

static void count_run(void *argument) { free(argument); ran++; }
static void count_discard(void *argument) { free(argument); discarded++; }

static void hold(void *unused) {
    (void)unused;
    while (!released) sched_yield();
}

/* The argument is on the heap, so the sanitizers see a task that has two fates or none. */
static ctlpool_status_t submit(void) {
    void *argument = malloc(1);
    ctlpool_status_t status = ctlpool_execute(pool, count_run, argument, count_discard);
    if (status != CTLPOOL_OK) free(argument);
    return status;
}

static ctlpool_config_t settings(size_t core, size_t max, size_t capacity, int policy) {
    ctlpool_config_t config = ctlpool_config_default();
    config.core_threads = core;
    config.max_threads = max;
    config.queue_capacity = capacity;
    config.policy = policy;
    return config;
}

static ctlpool_status_t create(ctlpool_config_t config) {
    ran = discarded = 0;
    released = false;
    return ctlpool_create(&config, &pool);
}

static ctlpool_stats_t stats(void) {
    ctlpool_stats_t stats;
    OK(ctlpool_stats(pool, &stats));
    return stats;
}

void bad_arguments_are_errors(void) {
    ctlpool_config_t config = ctlpool_config_default();
    ctlpool_stats_t unused;
    assert(ctlpool_create(NULL, &pool) == CTLPOOL_NULL_POINTER && !pool);
    assert(ctlpool_create(&config, NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_execute(NULL, hold, NULL, NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_try_execute(NULL, hold, NULL, NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_execute_timeout(NULL, hold, NULL, NULL, 0) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_prestart(NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_wait_idle(NULL, 0) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_resize(NULL, 1, 1) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_stats(NULL, &unused) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_shutdown(NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_shutdown_now(NULL, NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_await_termination(NULL, 0) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_destroy(NULL) == CTLPOOL_NULL_POINTER);

    assert(create(settings(0, 0, 0, CTLPOOL_BLOCK)) == CTLPOOL_INVALID_SIZES);
    assert(create(settings(2, 1, 0, CTLPOOL_BLOCK)) == CTLPOOL_INVALID_SIZES);
    assert(create(settings(1, SIZE_MAX, 0, CTLPOOL_BLOCK)) == CTLPOOL_INVALID_SIZES);
    assert(create(settings(1, 1, 0, -1)) == CTLPOOL_INVALID_POLICY);
    ctlpool_config_t later = config;
    later.reserved[15] = 1;
    assert(create(later) == CTLPOOL_UNKNOWN_SETTING);
    assert(ctlpool_version() == CTLPOOL_VERSION);

    OK(create(config));
    assert(ctlpool_execute(pool, NULL, NULL, count_discard) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_stats(pool, NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_resize(pool, 2, 1) == CTLPOOL_INVALID_SIZES);
    OK(ctlpool_destroy(pool));
    assert(discarded == 0);

    for (int status = CTLPOOL_OK; status <= CTLPOOL_UNKNOWN_SETTING; status++)
        assert(strcmp(ctlpool_strerror(status), ctlpool_strerror(-1)) != 0);
}

void a_graceful_shutdown_runs_the_queue(void) {
    OK(create(settings(1, 1, 2, CTLPOOL_REFUSE)));
    OK(ctlpool_execute(pool, hold, NULL, NULL));
    OK(submit());
    OK(submit());
    assert(submit() == CTLPOOL_SATURATED);
    assert(stats().threads == 1 && stats().queued == 2 && stats().state == CTLPOOL_RUNNING);

    OK(ctlpool_shutdown(pool));
    assert(submit() == CTLPOOL_SHUT_DOWN && stats().state == CTLPOOL_SHUTTING_DOWN);
    assert(ctlpool_await_termination(pool, 1) == CTLPOOL_TIMED_OUT);
    released = true;
    OK(ctlpool_await_termination(pool, CTLPOOL_FOREVER));
    assert(stats().completed == 3 && stats().state == CTLPOOL_TERMINATED);
    OK(ctlpool_destroy(pool));
    assert(ran == 2 && discarded == 0);
}

void tasks_that_never_run_are_discarded(void) {
    OK(create(settings(1, 1, 2, CTLPOOL_DISCARD_OLDEST)));
    OK(ctlpool_execute(pool, hold, NULL, NULL));
    OK(ctlpool_execute(pool, hold, NULL, NULL));
    for (int i = 0; i < 5; i++) OK(submit());
    assert(discarded == 3);

    size_t drained;
    OK(ctlpool_shutdown_now(pool, &drained));
    assert(drained == 2 && stats().state == CTLPOOL_STOPPING);
    OK(ctlpool_shutdown_now(pool, NULL));
    released = true;
    OK(ctlpool_destroy(pool));
    assert(ran == 0 && discarded == 5);
}

void a_resize_adds_and_removes_threads(void) {
    ctlpool_config_t config = settings(1, 1, SIZE_MAX, CTLPOOL_BLOCK);
    config.keep_alive_ms = 1;
    config.threads_first = config.core_timeout = true;
    OK(create(config));
    for (int i = 0; i < 4; i++) OK(ctlpool_execute(pool, hold, NULL, NULL));
    OK(ctlpool_resize(pool, 2, 4));
    assert(stats().threads == 4);
    released = true;
    while (stats().threads > 0) sched_yield();
    OK(ctlpool_destroy(pool));
}

void a_thread_may_fail_to_start(void) {
    ctlpool_config_t config = settings(1, 1, 1, CTLPOOL_BLOCK);
    config.stack_size = SIZE_MAX;
    OK(create(config));
    assert(submit() == CTLPOOL_SPAWN_FAILED);
    assert(ctlpool_prestart(pool) == CTLPOOL_SPAWN_FAILED);
    OK(ctlpool_destroy(pool));
    assert(ran == 0 && discarded == 0);
}

static void call_back(void *unused) {
    (void)unused;
    assert(ctlpool_await_termination(pool, CTLPOOL_FOREVER) == CTLPOOL_INSIDE_TASK);
    assert(ctlpool_wait_idle(pool, CTLPOOL_FOREVER) == CTLPOOL_INSIDE_TASK);
    assert(ctlpool_destroy(pool) == CTLPOOL_INSIDE_TASK);
    for (int i = 0; i < 10; i++) OK(submit());
}

void tasks_may_fill_their_own_pool(void) {
    OK(create(settings(2, 2, 1, CTLPOOL_BLOCK)));
    for (int i = 0; i < 4; i++) OK(ctlpool_execute(pool, call_back, NULL, NULL));
    OK(ctlpool_wait_idle(pool, CTLPOOL_FOREVER));
    assert(ran == 40);
    OK(ctlpool_destroy(pool));
}

void try_and_timed_submits_keep_the_bound(void) {
    OK(create(settings(1, 1, 1, CTLPOOL_DISCARD_OLDEST)));
    OK(ctlpool_try_execute(pool, hold, NULL, NULL));
    OK(ctlpool_execute_timeout(pool, count_run, NULL, count_discard, 0));
    assert(ctlpool_try_execute(pool, count_run, NULL, count_discard) == CTLPOOL_SATURATED);
    assert(ctlpool_execute_timeout(pool, count_run, NULL, count_discard, 2) == CTLPOOL_TIMED_OUT);
    assert(ctlpool_wait_idle(pool, 1) == CTLPOOL_TIMED_OUT);
    released = true;
    OK(ctlpool_execute_timeout(pool, count_run, NULL, count_discard, 600000));
    OK(ctlpool_execute_timeout(pool, count_run, NULL, count_discard, CTLPOOL_FOREVER));
    OK(ctlpool_destroy(pool));
    assert(ran == 3 && discarded == 0);
}

void the_default_pool_grows_to_max_before_it_queues(void) {
    OK(create(settings(0, 1, CTLPOOL_ELASTIC, CTLPOOL_BLOCK)));
    OK(ctlpool_resize(pool, 1, 4));
    for (int i = 0; i < 5; i++) OK(ctlpool_execute(pool, hold, NULL, NULL));
    assert(stats().threads == 4 && stats().queued == 1);
    released = true;
    OK(ctlpool_destroy(pool));
}

static void branch(void *depth) {
    ran++;
    while (stats().state == CTLPOOL_RUNNING) sched_yield();
    for (int i = 0; i < 2 && depth; i++) OK(ctlpool_execute(pool, branch, (void *)((uintptr_t)depth - 1), NULL));
}

void destroy_runs_a_whole_tree(void) {
    const size_t capacities[] = {CTLPOOL_ELASTIC, 0};
    for (int i = 0; i < 2; i++) {
        OK(create(settings(2, 2, capacities[i], CTLPOOL_BLOCK)));
        OK(ctlpool_execute(pool, branch, (void *)DEPTH, NULL));
        OK(ctlpool_destroy(pool));
        assert(ran == (2 << DEPTH) - 1);
    }
}

static void count_hook(void *count) {
    assert(ctlpool_destroy(pool) == CTLPOOL_INSIDE_TASK);
    ++*(atomic_int *)count;
}

void hooks_run_on_each_prestarted_thread(void) {
    atomic_int calls = 0;
    ctlpool_config_t config = settings(3, 4, 0, CTLPOOL_BLOCK);
    config.on_thread_start = config.on_thread_stop = count_hook;
    config.hook_argument = &calls;
    OK(create(config));
    OK(ctlpool_prestart(pool));
    OK(ctlpool_prestart(pool));
    while (calls < 3) sched_yield();
    assert(stats().threads == 3 && calls == 3);
    OK(ctlpool_shutdown(pool));
    assert(ctlpool_prestart(pool) == CTLPOOL_SHUT_DOWN);
    OK(ctlpool_destroy(pool));
    assert(calls == 6);
}

static pthread_key_t thread_end;

static void mark_thread(void *unused) {
    (void)unused;
    if (!pthread_getspecific(thread_end)) {
        ran++;
        assert(pthread_setspecific(thread_end, malloc(1)) == 0);
    }
}

static void *shut_down(void *its_pool) {
    OK(ctlpool_shutdown(its_pool));
    return NULL;
}

/* The pool is destroyed while its workers, and a thread that shut it down, are on their way out. */
void no_thread_outlives_destroy(void) {
    assert(pthread_key_create(&thread_end, count_discard) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        ctlpool_config_t config = settings(0, 3, 0, CTLPOOL_BLOCK);
        config.keep_alive_ms = (uint64_t)round % 2;
        OK(create(config));
        for (int i = 0; i < 5; i++) OK(ctlpool_execute(pool, mark_thread, NULL, NULL));
        pthread_t closer;
        assert(pthread_create(&closer, NULL, shut_down, pool) == 0);
        OK(ctlpool_await_termination(pool, CTLPOOL_FOREVER));
        OK(ctlpool_destroy(pool));
        assert(ran > 0 && discarded == ran);
        assert(pthread_join(closer, NULL) == 0);
    }
}

static void destroy_own_pool(void *its_pool) {
    assert(ctlpool_destroy(its_pool) == CTLPOOL_INSIDE_TASK);
    released = true;
}

static void set_key(void *key) { assert(pthread_setspecific(*(pthread_key_t *)key, pool) == 0); }

void a_key_destructor_cannot_destroy_its_own_pool(void) {
    pthread_key_t key;
    assert(pthread_key_create(&key, destroy_own_pool) == 0);
    OK(create(settings(1, 1, 1, CTLPOOL_BLOCK)));
    OK(ctlpool_execute(pool, set_key, &key, NULL));
    OK(ctlpool_shutdown(pool));
    hold(NULL);
    OK(ctlpool_destroy(pool));
}

int main(void) {
    alarm(600); /* A hang fails. */
    bad_arguments_are_errors();
    a_graceful_shutdown_runs_the_queue();
    tasks_that_never_run_are_discarded();
    a_resize_adds_and_removes_threads();
    a_thread_may_fail_to_start();
    tasks_may_fill_their_own_pool();
    try_and_timed_submits_keep_the_bound();
    the_default_pool_grows_to_max_before_it_queues();
    destroy_runs_a_whole_tree();
    hooks_run_on_each_prestarted_thread();
    a_key_destructor_cannot_destroy_its_own_pool();
    no_thread_outlives_destroy();
    return EXIT_SUCCESS;
}
