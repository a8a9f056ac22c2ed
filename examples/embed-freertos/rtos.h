#include "FreeRTOS.h"
#include "task.h"

enum { MAX_WORKERS = 4, WORKER_STACK_WORDS = 256 };

extern TaskHandle_t worker_tasks[MAX_WORKERS];

/* Creates the static tasks that run the pool's workers. */
void rtos_start_worker_tasks(UBaseType_t priority);
