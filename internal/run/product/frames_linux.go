package product

import (
	"context"
	"time"
)

// withFrames runs change on the frames, once all that was sent before now has been taken.
func (m *Marks) withFrames(change func(*frameBook)) {
	m.catchUp()
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.book.frames)
}

// AddTask makes a background task known. Frames of any other name are refused.
func (m *Marks) AddTask(name string) {
	m.withFrames(func(b *frameBook) { b.tasks[name] = &frameLog{} })
}

// StartFrames begins to record a task's frames. The time until the first one is its start-up, and no gap.
func (m *Marks) StartFrames(name string) { m.withFrames(func(b *frameBook) { b.start(name) }) }

// StopFrames comes before a task is stopped on purpose.
func (m *Marks) StopFrames(name string) { m.withFrames(func(b *frameBook) { b.stop(name) }) }

// HasMarked reports whether a task has sent a frame in this run.
func (m *Marks) HasMarked(name string) (marked bool) {
	m.withFrames(func(b *frameBook) { marked = b.tasks[name].marked })
	return marked
}

// AwaitFrame waits for a started task's first frame, and reports whether it came. If not, its silence counts from now.
func (m *Marks) AwaitFrame(ctx context.Context, name string, died <-chan struct{}, patience time.Duration) bool {
	var begun chan struct{}
	m.withFrames(func(b *frameBook) { begun = b.tasks[name].begun })
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case <-begun:
		return true
	case <-died:
	case <-ctx.Done():
	}
	m.withFrames(func(b *frameBook) { b.expectNow(name) })
	return false
}
