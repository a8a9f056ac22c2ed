/* Every call and every error, from C. ci/c runs this under sanitizers. */

#define _POSIX_C_SOURCE 200809L
#undef NDEBUG

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ctlpool.h"

#define OK(call) assert((call) == CTLPOOL_OK)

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

static void bad_arguments_are_errors(void) {
    ctlpool_config_t config = ctlpool_config_default();
    ctlpool_stats_t unused;
    assert(ctlpool_create(NULL, &pool) == CTLPOOL_NULL_POINTER && !pool);
    assert(ctlpool_create(&config, NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_execute(NULL, hold, NULL, NULL) == CTLPOOL_NULL_POINTER);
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

    OK(create(config));
    assert(ctlpool_execute(pool, NULL, NULL, count_discard) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_stats(pool, NULL) == CTLPOOL_NULL_POINTER);
    assert(ctlpool_resize(pool, 2, 1) == CTLPOOL_INVALID_SIZES);
    OK(ctlpool_destroy(pool));
    assert(discarded == 0);

    for (int status = CTLPOOL_OK; status <= CTLPOOL_INTERNAL_ERROR; status++)
        assert(strcmp(ctlpool_strerror(status), ctlpool_strerror(-1)) != 0);
}

static void a_graceful_shutdown_runs_the_queue(void) {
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

static void tasks_that_never_run_are_discarded(void) {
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

static void a_resize_adds_and_removes_threads(void) {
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

static void a_thread_may_fail_to_start(void) {
    ctlpool_config_t config = settings(1, 1, 1, CTLPOOL_BLOCK);
    config.stack_size = SIZE_MAX;
    OK(create(config));
    assert(submit() == CTLPOOL_SPAWN_FAILED);
    OK(ctlpool_destroy(pool));
    assert(ran == 0 && discarded == 0);
}

static void call_back(void *unused) {
    (void)unused;
    assert(ctlpool_await_termination(pool, CTLPOOL_FOREVER) == CTLPOOL_INSIDE_TASK);
    assert(ctlpool_destroy(pool) == CTLPOOL_INSIDE_TASK);
    for (int i = 0; i < 10; i++) OK(submit());
}

static void tasks_may_fill_their_own_pool(void) {
    OK(create(settings(2, 2, 1, CTLPOOL_BLOCK)));
    for (int i = 0; i < 4; i++) OK(ctlpool_execute(pool, call_back, NULL, NULL));
    while (ran < 40) sched_yield();
    OK(ctlpool_destroy(pool));
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void need_lock(void *unused) {
    (void)unused;
    assert(pthread_mutex_lock(&lock) == 0);
    ran++;
    assert(pthread_mutex_unlock(&lock) == 0);
}

static void submit_under_lock(void *count) {
    assert(pthread_mutex_lock(&lock) == 0);
    for (int i = 0; i < *(int *)count; i++) OK(ctlpool_execute(pool, need_lock, NULL, NULL));
    assert(pthread_mutex_unlock(&lock) == 0);
}

static void a_task_may_submit_under_a_lock(void) {
    ctlpool_config_t config = ctlpool_config_default();
    config.core_threads = config.max_threads = 2;
    int count = (int)config.queue_capacity + 100;
    OK(create(config));
    OK(ctlpool_execute(pool, submit_under_lock, &count, NULL));
    while (ran < count) sched_yield();
    OK(ctlpool_destroy(pool));
}

static pthread_barrier_t both_busy;

static void feed(void *other_pool) {
    pthread_barrier_wait(&both_busy);
    for (int i = 0; i < 5; i++) OK(ctlpool_execute(other_pool, count_run, NULL, NULL));
}

static void pools_may_feed_each_other(void) {
    ctlpool_config_t config = settings(1, 1, 1, CTLPOOL_BLOCK);
    ctlpool_t *other;
    OK(create(config));
    OK(ctlpool_create(&config, &other));
    assert(pthread_barrier_init(&both_busy, NULL, 2) == 0);
    OK(ctlpool_execute(pool, feed, other, NULL));
    OK(ctlpool_execute(other, feed, pool, NULL));
    while (ran < 10) sched_yield();
    OK(ctlpool_destroy(pool));
    OK(ctlpool_destroy(other));
}

static void time_a_wait(void *unused) {
    (void)unused;
    struct timespec began, ended;
    assert(clock_gettime(CLOCK_MONOTONIC, &began) == 0);
    OK(submit());
    assert(clock_gettime(CLOCK_MONOTONIC, &ended) == 0);
    assert((ended.tv_sec - began.tv_sec) * 1000 + (ended.tv_nsec - began.tv_nsec) / 1000000 >= 300);
    released = true;
}

static void the_patience_can_be_set(void) {
    ctlpool_config_t config = settings(2, 2, 0, CTLPOOL_BLOCK);
    config.patience_ms = 300;
    OK(create(config));
    OK(ctlpool_execute(pool, hold, NULL, NULL));
    OK(ctlpool_execute(pool, time_a_wait, NULL, NULL));
    while (ran < 1) sched_yield();
    OK(ctlpool_destroy(pool));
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
static void no_thread_outlives_destroy(void) {
    assert(pthread_key_create(&thread_end, count_discard) == 0);
    for (int round = 0; round < 100; round++) {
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

int main(void) {
    alarm(600); /* A hang fails. */
    bad_arguments_are_errors();
    a_graceful_shutdown_runs_the_queue();
    tasks_that_never_run_are_discarded();
    a_resize_adds_and_removes_threads();
    a_thread_may_fail_to_start();
    tasks_may_fill_their_own_pool();
    a_task_may_submit_under_a_lock();
    pools_may_feed_each_other();
    the_patience_can_be_set();
    no_thread_outlives_destroy();
    return EXIT_SUCCESS;
}
