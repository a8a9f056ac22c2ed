/* The library beside the rest of a Linux process: signals, cancellation, fork, memory and names. */

#define _GNU_SOURCE
#undef NDEBUG

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctlpool.h"

#define OK(call) assert((call) == CTLPOOL_OK)

static ctlpool_t *pool;
static atomic_long ran;
static atomic_bool released, destroyed;

static void count(void *unused) {
    (void)unused;
    ran++;
}

static void hold(void *unused) {
    count(unused);
    while (!released) usleep(100);
}

static void create(size_t capacity) {
    ctlpool_config_t config = ctlpool_config_default();
    config.core_threads = config.max_threads = 1;
    config.queue_capacity = capacity;
    OK(ctlpool_create(&config, &pool));
}

/* Runs `test` in a child process, which must succeed. */
static void in_child(void (*test)(void)) {
    pid_t child = fork();
    assert(child >= 0);
    if (child == 0) {
        alarm(600); /* A hang fails. */
        test();
        _exit(EXIT_SUCCESS);
    }
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static bool is_blocked(int signal) {
    sigset_t mask;
    assert(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    return sigismember(&mask, signal);
}

static void check_mask(void *unused) {
    (void)unused;
    assert(is_blocked(SIGINT) && is_blocked(SIGRTMIN) && !is_blocked(SIGSEGV));
}

static void a_signal_goes_to_the_thread_that_waits_for_it(void) {
    create(CTLPOOL_ELASTIC);
    OK(ctlpool_execute(pool, check_mask, NULL, NULL));
    OK(ctlpool_wait_idle(pool, CTLPOOL_FOREVER));
    assert(!is_blocked(SIGUSR1));

    sigset_t set;
    int signal;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    assert(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0 && kill(getpid(), SIGUSR1) == 0);
    assert(sigwait(&set, &signal) == 0 && signal == SIGUSR1);
    OK(ctlpool_destroy(pool));
}

static void linger(void *unused) {
    (void)unused;
    usleep(20000); /* So that destroy has a thread to wait for. */
}

static void *call_while_cancelled(void *unused) {
    assert(pthread_cancel(pthread_self()) == 0);
    ctlpool_config_t config = ctlpool_config_default();
    config.on_thread_stop = linger;
    OK(ctlpool_create(&config, &pool));
    OK(ctlpool_execute(pool, linger, NULL, NULL));
    OK(ctlpool_wait_idle(pool, CTLPOOL_FOREVER));
    OK(ctlpool_destroy(pool));
    destroyed = true;
    pthread_testcancel();
    return unused;
}

static void no_call_is_a_cancellation_point(void) {
    pthread_t thread;
    void *result;
    assert(pthread_create(&thread, NULL, call_while_cancelled, NULL) == 0);
    assert(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && destroyed);
}

static void use_the_pool(void) {
    ran = 0;
    OK(ctlpool_execute(pool, count, NULL, NULL));
    OK(ctlpool_destroy(pool));
    assert(ran == 1);
}

static void replace_the_parents_pool(void) {
    assert(ctlpool_execute(pool, count, NULL, NULL) == CTLPOOL_FORKED);
    assert(ctlpool_wait_idle(pool, CTLPOOL_FOREVER) == CTLPOOL_FORKED);
    OK(ctlpool_destroy(pool));
    create(CTLPOOL_ELASTIC);
    use_the_pool();
}

static void a_pool_belongs_to_the_process_that_first_uses_it(void) {
    create(CTLPOOL_ELASTIC);
    in_child(use_the_pool);
    OK(ctlpool_prestart(pool));
    in_child(replace_the_parents_pool);
    use_the_pool();
}

static void a_queue_that_runs_out_of_memory_says_so(void) {
    create(SIZE_MAX);
    OK(ctlpool_execute(pool, hold, NULL, NULL));
    while (ran == 0) sched_yield();
    struct rlimit limit = {32 << 20, 32 << 20};
    assert(setrlimit(RLIMIT_DATA, &limit) == 0);

    long accepted = 1;
    ctlpool_status_t status;
    while ((status = ctlpool_execute(pool, count, NULL, count)) == CTLPOOL_OK)
        assert(++accepted < 10000000);
    assert(status == CTLPOOL_OUT_OF_MEMORY);
    released = true;
    OK(ctlpool_destroy(pool));
    assert(ran == accepted);
}

static void check_name(void *expected) {
    char name[16];
    assert(pthread_getname_np(pthread_self(), name, sizeof name) == 0 && strcmp(name, expected) == 0);
}

static void threads_have_their_name(void) {
    char name[] = "a name that is too long";
    ctlpool_config_t config = ctlpool_config_default();
    config.thread_name = name;
    OK(ctlpool_create(&config, &pool));
    name[0] = '?';
    OK(ctlpool_execute(pool, check_name, "a name that is ", NULL));
    OK(ctlpool_destroy(pool));
}

static int living_threads(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    int threads = 0;
    while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %d", &threads);
    fclose(status);
    return threads;
}

static void set_key(void *key) { assert(pthread_setspecific(*(pthread_key_t *)key, key) == 0); }

static void threads_do_not_pile_up_behind_one_that_is_slow_to_end(void) {
    pthread_key_t key;
    assert(pthread_key_create(&key, hold) == 0);
    ctlpool_config_t config = ctlpool_config_default();
    config.core_threads = config.keep_alive_ms = 0;
    OK(ctlpool_create(&config, &pool));
    OK(ctlpool_execute(pool, set_key, &key, NULL));
    while (ran == 0) usleep(100);
    for (long round = 1; round <= 10; round++) {
        OK(ctlpool_execute(pool, count, NULL, NULL));
        /* This thread, the slow one, and the one that joins it. */
        while (ran <= round || living_threads() > 3) usleep(100);
    }
    released = true;
    OK(ctlpool_destroy(pool));
}

int main(void) {
    in_child(a_signal_goes_to_the_thread_that_waits_for_it);
    in_child(no_call_is_a_cancellation_point);
    in_child(a_pool_belongs_to_the_process_that_first_uses_it);
    in_child(a_queue_that_runs_out_of_memory_says_so);
    in_child(threads_have_their_name);
    in_child(threads_do_not_pile_up_behind_one_that_is_slow_to_end);
    return EXIT_SUCCESS;
}
