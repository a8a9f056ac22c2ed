/* What src/platform.rs needs of FreeRTOS, at one tick a millisecond. Masking, notifying and swapping
 * also work in an interrupt, so that one can submit. */

#include "FreeRTOS.h"
#include "queue.h"
#include "task.h"

#include "rtos.h"

void run_worker(void *worker);

TaskHandle_t worker_tasks[MAX_WORKERS];
static QueueHandle_t workers;

uint32_t rtos_mask_interrupts(void) { return taskENTER_CRITICAL_FROM_ISR(); }
void rtos_restore_interrupts(uint32_t mask) { taskEXIT_CRITICAL_FROM_ISR(mask); }
TaskHandle_t rtos_current_task(void) { return xTaskGetCurrentTaskHandle(); }
void rtos_wait_for_notification(uint32_t milliseconds) { ulTaskNotifyTake(pdTRUE, milliseconds); }

void rtos_notify(TaskHandle_t task) {
    if (xPortIsInsideInterrupt()) {
        BaseType_t woken = pdFALSE;
        vTaskNotifyGiveFromISR(task, &woken);
        portYIELD_FROM_ISR(woken);
    } else {
        xTaskNotifyGive(task);
    }
}

uint64_t rtos_uptime_ms(void) {
    TimeOut_t now;
    vTaskSetTimeOutState(&now);
    return (uint64_t)now.xOverflowCount << 32 | now.xTimeOnEntering;
}

void *rtos_swap_task_local(void *value) {
    if (xPortIsInsideInterrupt()) return NULL;
    void *old = pvTaskGetThreadLocalStoragePointer(NULL, 0);
    vTaskSetThreadLocalStoragePointer(NULL, 0, value);
    return old;
}

/* The pool never has more than max workers, so the queue has room. */
void rtos_send_worker(void *worker) {
    BaseType_t sent = xQueueSend(workers, &worker, 0);
    configASSERT(sent);
}

/* A worker that retires is still on its stack when the pool may start the next. So the tasks never end,
 * and the next worker waits in the queue until one is free. */
static void run_workers(void *worker) {
    for (;;)
        if (xQueueReceive(workers, &worker, portMAX_DELAY)) run_worker(worker);
}

void rtos_start_worker_tasks(UBaseType_t priority) {
    static void *slots[MAX_WORKERS];
    static StaticQueue_t queue;
    static StackType_t stacks[MAX_WORKERS][WORKER_STACK_WORDS];
    static StaticTask_t tasks[MAX_WORKERS];
    workers = xQueueCreateStatic(MAX_WORKERS, sizeof *slots, (uint8_t *)slots, &queue);
    for (int i = 0; i < MAX_WORKERS; i++)
        worker_tasks[i] = xTaskCreateStatic(run_workers, "pool", WORKER_STACK_WORDS, NULL, priority, stacks[i], &tasks[i]);
}
