/* One thread loads LIBRARY and uses a pool. Another destroys it, unloads the library, and ends. They
 * differ because glibc keeps the library loaded for as long as a thread lives that has started a worker. */

#define _POSIX_C_SOURCE 200809L
#undef NDEBUG

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "ctlpool.h"

#define LOAD(name)                          \
    __typeof__(ctlpool_##name) *name;       \
    *(void **)&name = dlsym(library, "ctlpool_" #name); \
    assert(name)

static void linger(void *unused) {
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, unused); /* So that destroy has to wait. */
}

static void *library;
static ctlpool_t *pool;

static void *load_and_use(void *unused) {
    assert((library = dlopen(LIBRARY, RTLD_NOW)));
    LOAD(config_default);
    LOAD(create);
    LOAD(execute);
    ctlpool_config_t config = config_default();
    assert(create(&config, &pool) == CTLPOOL_OK && !dlerror());
    assert(execute(pool, linger, NULL, NULL) == CTLPOOL_OK);
    return unused;
}

static void *destroy_and_unload(void *unused) {
    LOAD(destroy);
    assert(destroy(pool) == CTLPOOL_OK && dlclose(library) == 0);
    return unused;
}

static void run(void *(*body)(void *)) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(void) {
    for (int round = 0; round < 2; round++) {
        run(load_and_use);
        run(destroy_and_unload);
    }
    return EXIT_SUCCESS;
}
