// The caller's tensors on the device. Each allocation has a range of made-up
// addresses, so an nn_tensor can point at it.

#include "Plan.h"

enum { kOffsetBits = 36, kNumbers = 1 << (61 - kOffsetBits) };

typedef struct Resident {
  struct Resident *next;
  Device *device;
  uintptr_t address;
  int64_t bytes;
  Buffer buffer;
} Resident;

/// Those of all of this library's models. A device's mutex is taken first.
static Resident *residents;
static uintptr_t lastNumber;
static pthread_mutex_t mutex;

static Resident **findLink(uintptr_t address) {
  Resident **link = &residents;
  while (*link && (*link)->address >> kOffsetBits != address >> kOffsetBits)
    link = &(*link)->next;
  return link;
}

static Device *findOwner(const void *address) {
  pthread_mutex_lock(&mutex);
  const Resident *found = *findLink((uintptr_t)address);
  Device *device = found ? found->device : NULL;
  pthread_mutex_unlock(&mutex);
  return device;
}

Binding nnrt_find_resident(const Device *device, const void *address,
                           int64_t bytes) {
  pthread_mutex_lock(&mutex);
  const Resident *found = *findLink((uintptr_t)address);
  Binding binding = {NULL, (uintptr_t)address & ((1ul << kOffsetBits) - 1),
                     bytes, false};
  if (found && found->device == device && bytes >= 0 &&
      bytes <= found->bytes - binding.offset)
    binding.buffer = &found->buffer;
  pthread_mutex_unlock(&mutex);
  return binding;
}

nn_status nnrt_backend_allocate(nn_model *model, size_t bytes, void **data) {
  Device *device = model->device;
  TRY(nnrt_lock_device(device));
  Resident *added = bytes >> (kOffsetBits - 1) ? NULL : malloc(sizeof *added);
  nn_status status =
      added ? nnrt_create_buffer(device, bytes, kShared, &added->buffer)
            : outOfMemory();
  if (status.code) {
    free(added);
    return nnrt_unlock_device(device, status);
  }
  pthread_mutex_lock(&mutex);
  do
    added->address = kResidentAddress | ++lastNumber % kNumbers << kOffsetBits;
  while (*findLink(added->address));
  added->device = device;
  added->bytes = bytes;
  added->next = residents;
  residents = added;
  pthread_mutex_unlock(&mutex);
  *data = (void *)added->address;
  return nnrt_unlock_device(device, success());
}

static void drop(Resident **link, bool destroy) {
  Resident *dropped = *link;
  *link = dropped->next;
  if (destroy) {
    nnrt_forget_buffer(dropped->device, &dropped->buffer);
    nnrt_destroy_buffer(dropped->device, &dropped->buffer);
  }
  free(dropped);
}

void nnrt_backend_release(void *data) {
  Device *device = findOwner(data);
  // What a lost device holds goes when that is closed.
  if (!device || nnrt_lock_device(device).code)
    return;
  pthread_mutex_lock(&mutex);
  Resident **link = findLink((uintptr_t)data);
  if (*link)
    drop(link, /*destroy=*/true);
  pthread_mutex_unlock(&mutex);
  nnrt_unlock_device(device, success());
}

void nnrt_drop_residents(const Device *device, bool destroy) {
  pthread_mutex_lock(&mutex);
  for (Resident **link = &residents; *link;)
    if ((*link)->device == device)
      drop(link, destroy);
    else
      link = &(*link)->next;
  pthread_mutex_unlock(&mutex);
}

static nn_status copy(Device *device, void *to, const void *from,
                      size_t bytes) {
  Binding target = nnrt_find_resident(device, to, bytes),
          source = nnrt_find_resident(device, from, bytes);
  if ((isResident(to) && !target.buffer) ||
      (isResident(from) && !source.buffer))
    return notResident();
  return !source.buffer ? nnrt_upload(device, target, from)
         : !target.buffer
             ? nnrt_download(device, to, source)
             : nnrt_copy_now(device, source, target.buffer, target.offset);
}

nn_status nnrt_backend_copy(void *to, const void *from, size_t bytes) {
  if (!bytes || !(isResident(to) || isResident(from))) {
    from ? memcpy(to, from, bytes) : memset(to, 0, bytes);
    return success();
  }
  Device *device = findOwner(isResident(to) ? to : from);
  if (!device)
    return notResident();
  TRY(nnrt_lock_device(device));
  return nnrt_unlock_device(device, copy(device, to, from, bytes));
}
