import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { keep, recall } from '../session.js';

/** Longer than a double click, and than it takes to notice that something has moved. */
const SETTLE_MS: number = 900;

export function useWindowEvent(name: string, listener: () => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const call = (): void => latest.current();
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

/** Whether the element has kept its place in the page for a moment, so that a click on it was meant for it. */
export function useIsSteady(element: RefObject<HTMLElement | null>): boolean {
  const [isSteady, setSteady] = useState(false);
  const last = useRef<{ top?: number; timer?: ReturnType<typeof setTimeout> }>({});
  const measure = (): void => {
    const top = (element.current?.getBoundingClientRect().top ?? 0) + scrollY;
    if (Math.abs(top - (last.current.top ?? Number.POSITIVE_INFINITY)) < 2) return;
    clearTimeout(last.current.timer);
    last.current = { top, timer: setTimeout(() => setSteady(true), SETTLE_MS) };
    setSteady(false);
  };
  useLayoutEffect(measure);
  useEffect(() => {
    const observer = new ResizeObserver(measure);
    observer.observe(document.body);
    return () => observer.disconnect();
  }, []);
  return isSteady;
}
