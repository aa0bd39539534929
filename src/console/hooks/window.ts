import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { keep, recall } from '../session.js';

/** Longer than a double click, and than it takes to notice that something has moved. */
const SETTLE_MS: number = 900;

export function useWindowEvent(name: string, listener: (event: Event) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const call = (event: Event): void => latest.current(event);
    addEventListener(name, call);
    return () => removeEventListener(name, call);
  }, [name]);
}

/** The time, anew each second while `isTicking`. */
export function useNow(isTicking: boolean = true): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setTick(Date.now()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}

/** Scrolls back to where this address was left, once its content `isThere`. */
export function useKeptPlace(isThere: boolean): void {
  const { hash } = location;
  useLayoutEffect(() => {
    if (isThere) scrollTo(0, recall<number>(`place ${hash}`) ?? 0);
  }, [isThere]);
  useWindowEvent('scroll', () => isThere && location.hash === hash && keep(`place ${hash}`, scrollY));
}

/** Whether the value has been the same for a moment, so that a click that depends on it was meant for it. */
export function useHasHeld(value: unknown): boolean {
  const [held, setHeld] = useState<{ value: unknown }>();
  useLayoutEffect(() => {
    setHeld(undefined);
    const timer = setTimeout(() => setHeld({ value }), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return held !== undefined && held.value === value;
}

/** Whether the element has kept its place in the page for a moment. */
export function useIsSteady(element: RefObject<HTMLElement | null>): boolean {
  const [top, setTop] = useState(0);
  const measure = (): void => {
    const now = (element.current?.getBoundingClientRect().top ?? 0) + scrollY;
    setTop((last) => (Math.abs(now - last) < 2 ? last : now));
  };
  useLayoutEffect(measure);
  useEffect(() => {
    const observer = new ResizeObserver(measure);
    observer.observe(document.body);
    return () => observer.disconnect();
  }, []);
  return useHasHeld(top);
}
