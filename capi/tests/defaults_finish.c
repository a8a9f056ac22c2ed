/* Programs that finish on a queue with no bound finish on the default settings. */

#define _POSIX_C_SOURCE 200809L
#undef NDEBUG

#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "ctlpool.h"

#define OK(call) assert((call) == CTLPOOL_OK)

enum { TASKS = 70000 };

static ctlpool_t *pool, *other;
static atomic_int ran;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t free_slots, results;
static pthread_barrier_t both_busy;

static void submit_all(ctlpool_t *target, ctlpool_callback_t task) {
    for (int i = 0; i < TASKS; i++) OK(ctlpool_execute(target, task, NULL, NULL));
}

static void need_lock(void *unused) {
    (void)unused;
    assert(pthread_mutex_lock(&lock) == 0);
    ran++;
    assert(pthread_mutex_unlock(&lock) == 0);
}

static void submit_under_lock(void *unused) {
    (void)unused;
    assert(pthread_mutex_lock(&lock) == 0);
    submit_all(pool, need_lock);
    assert(ctlpool_try_execute(pool, need_lock, NULL, NULL) == CTLPOOL_SATURATED);
    assert(pthread_mutex_unlock(&lock) == 0);
}

static void a_thread_submits_under_a_lock(void) { submit_under_lock(NULL); }
static void a_task_submits_under_a_lock(void) { OK(ctlpool_execute(pool, submit_under_lock, NULL, NULL)); }
static void a_task_of_another_pool_does(void) { OK(ctlpool_execute(other, submit_under_lock, NULL, NULL)); }

static void send_result(void *unused) {
    (void)unused;
    assert(sem_wait(&free_slots) == 0 && sem_post(&results) == 0);
    ran++;
}

static void a_thread_reads_a_bounded_channel_afterwards(void) {
    assert(sem_init(&free_slots, 0, 16) == 0 && sem_init(&results, 0, 0) == 0);
    submit_all(pool, send_result);
    for (int i = 0; i < TASKS; i++) assert(sem_wait(&results) == 0 && sem_post(&free_slots) == 0);
}

static void *submit_from_thread(void *unused) {
    submit_all(pool, need_lock);
    return unused;
}

static void wait_for_own_thread(void *unused) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, submit_from_thread, unused) == 0);
    assert(pthread_join(thread, NULL) == 0);
}

static void a_task_waits_for_a_thread_that_submits(void) {
    OK(ctlpool_resize(pool, 1, 1));
    OK(ctlpool_execute(pool, wait_for_own_thread, NULL, NULL));
}

static void feed(void *target) {
    pthread_barrier_wait(&both_busy);
    submit_all(target, need_lock);
    pthread_barrier_wait(&both_busy);
}

static void two_pools_feed_each_other(void) {
    assert(pthread_barrier_init(&both_busy, NULL, 2) == 0);
    OK(ctlpool_resize(pool, 1, 1));
    OK(ctlpool_resize(other, 1, 1));
    OK(ctlpool_execute(pool, feed, other, NULL));
    OK(ctlpool_execute(other, feed, pool, NULL));
}

static void check(void (*program)(void), int tasks) {
    ctlpool_config_t config = ctlpool_config_default();
    OK(ctlpool_create(&config, &pool));
    OK(ctlpool_create(&config, &other));
    ran = 0;
    program();
    OK(ctlpool_wait_idle(other, CTLPOOL_FOREVER));
    OK(ctlpool_wait_idle(pool, CTLPOOL_FOREVER));
    OK(ctlpool_destroy(pool));
    OK(ctlpool_destroy(other));
    assert(ran == tasks);
}

int main(void) {
    alarm(600); /* A hang fails. */
    check(a_thread_submits_under_a_lock, TASKS);
    check(a_task_submits_under_a_lock, TASKS);
    check(a_task_of_another_pool_does, TASKS);
    check(a_thread_reads_a_bounded_channel_afterwards, TASKS);
    check(a_task_waits_for_a_thread_that_submits, TASKS);
    check(two_pools_feed_each_other, 2 * TASKS);
    return EXIT_SUCCESS;
}
