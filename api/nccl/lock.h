/*
 * One lock guards all that the plugin's threads share: the runtime, the devices, the contexts'
 * lists and the registrations. Sending, receiving and testing never take it. A lane may, so its
 * holder makes no call that waits for one.
 */
#ifndef API_NCCL_LOCK_H
#define API_NCCL_LOCK_H

void plugin_lock(void);
void plugin_unlock(void);

#endif
